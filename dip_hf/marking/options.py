"""The keywords of `mark`, and the checks that need no data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from dip_hf.errors import raise_all
from dip_hf.key import MAX_MARKS, MAX_TARGETS, Key
from dip_hf.marking.budget import HIGHEST_RATE
from dip_hf.tasks import TASKS
from dip_hf.tasks.base import Mode, TaskName
from dip_hf.triggers import Trigger


@dataclass(frozen=True, kw_only=True)
class Options:
    task: TaskName | None = None
    input_column: str | Sequence[str] | None = None
    label_column: str | None = None
    mode: Mode = "hard"
    trigger: str | Trigger | None = None
    marks: int | None = None
    proportions: Sequence[float] = (0.2, 0.8)
    mu: float = 0.25
    rate: float = 0.01
    clean_label: bool = False
    selection: str = "kmeans"
    encoder: Any = None
    probes: Any = None
    alpha: float = 0.001
    secret: str | None = field(default=None, repr=False)
    nonce: str | None = None
    extend: Key | None = None

    def __post_init__(self) -> None:
        shares = list(self.proportions)
        rules = {
            f"task must be one of {', '.join(TASKS)}.": self.task in (None, *TASKS),
            "mode must be 'hard' or 'soft'.": self.mode in ("hard", "soft"),
            "selection must be 'kmeans' or 'random'.": self.selection in ("kmeans", "random"),
            f"rate must be above 0 and at most {HIGHEST_RATE}: 0.01 is 1% of the rows.": (
                _between(self.rate, 0, 1) and self.rate <= HIGHEST_RATE
            ),
            "clean_label must be True or False.": isinstance(self.clean_label, bool),
            "Soft mode needs false labels, so it cannot go with clean_label.": (
                not self.clean_label or self.mode != "soft"
            ),
            "mu must be above 0 and below 1.": _between(self.mu, 0, 1),
            "alpha must be above 0 and below 1.": _between(self.alpha, 0, 1),
            f"marks must be a whole number from 1 to {MAX_MARKS}.": self.marks is None
            or (isinstance(self.marks, Integral) and 1 <= self.marks <= MAX_MARKS),
            f"proportions must be 1 to {MAX_TARGETS} positive shares that add up to 1.": (
                1 <= len(shares) <= MAX_TARGETS
                and all(_between(share, 0, 1.001) for share in shares)
                and abs(sum(shares) - 1) < 0.011
            ),
            "secret must be 64 hex digits. Leave it out to get a fresh one.": self.secret is None
            or (isinstance(self.secret, str) and re.fullmatch("[0-9a-fA-F]{64}", self.secret)),
            "nonce must be text.": isinstance(self.nonce, str | None),
            "extend takes the Key of the earlier release.": isinstance(self.extend, Key | None),
            "extend uses the earlier key's secret and nonce; give neither.": self.extend is None
            or (self.secret is None and self.nonce is None),
        }
        raise_all([problem for problem, holds in rules.items() if not holds])
        if self.extend is not None:
            self._check_against(self.extend)

    def _check_against(self, key: Key) -> None:
        """A setting that was left at its default yields to the key's. Another must equal it."""
        earlier = dict(key.settings) | {"marks": key.marks}
        names = ["task", "mode", "marks", "mu", "rate", "clean_label", "alpha"]
        names += ["trigger"] * isinstance(self.trigger, str)
        raise_all(
            [
                f"The earlier key has {name} {earlier[name]}, and a later version cannot change it."
                for name in names
                if getattr(self, name) not in (getattr(Options, name), earlier[name])
            ]
        )

    @property
    def input_columns(self) -> tuple[str, ...]:
        given = self.input_column or ()
        return (given,) if isinstance(given, str) else tuple(given)


def _between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high


def check_buyers(buyers: Sequence[str], options: Options) -> None:
    """Buyers' names become file names, and two buyers must never share a key."""
    names = [] if isinstance(buyers, str) else [str(buyer) for buyer in buyers]
    rules = {
        "Give a list of buyers.": names,
        "A buyer's name may hold only letters, digits, spaces and . _ -": all(
            re.fullmatch(r"\w[\w .-]{0,99}", name) for name in names
        ),
        "Two buyers have the same name.": len({name.casefold() for name in names}) == len(names),
        "Each buyer gets a fresh key, so give no secret and no key to extend.": (
            options.secret is None and options.extend is None
        ),
    }
    raise_all([problem for problem, holds in rules.items() if not holds])
