"""The result of an audit. It shows no secret, trigger, target or answer, so it can be shared."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from dip_hf.audit.choices import Choices
from dip_hf.audit.transcript import Transcript
from dip_hf.common.errors import printable
from dip_hf.common.names import VERSION
from dip_hf.common.pages import macros, page
from dip_hf.stats.exact import Fold

Verdict = Literal["detected", "no evidence", "inconclusive"]

_LARGE = ((10**12, "trillion"), (10**9, "billion"), (10**6, "million"))
_UNPAID_NOTE = "the {}: the p-value holds only if that choice did not look at the key"
_ORDER_NOTE = "taken to be the dataset's; if the suspect has another, give a class map"


def _odds(chance: float) -> str:
    """In words, and never smaller than it is."""
    if chance < 1e-12:
        return "less than 1 in a trillion"
    against = int(1.000001 / chance)
    against -= against % 10 ** max(0, len(str(against)) - 2)
    size, name = next((s, n) for s, n in (*_LARGE, (1, "")) if against >= s)
    return f"at most 1 in {against / size:,g} {name}".strip()


@dataclass(frozen=True)
class MarkResult:
    """How one mark's answers were shared among its targets."""

    answers: int
    expected: tuple[float, ...]
    observed: tuple[float, ...]


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    cause: str | None
    """Why the audit is inconclusive, if it is."""
    p_value: float
    """Corrected for all folds, `looks` and `choices`. It is 1 if too many queries failed."""
    wsr: float
    """In silent mode, how often a shipped row is fitted better than a like one that is not."""
    ds: float | None
    """None in soft and silent mode, which have no proportions."""
    alpha: float
    looks: int
    floor: float
    queries: int
    failed: int
    by_position: bool
    """The suspect gave no class names, so its classes were taken to be in the dataset's order."""
    task: str
    mode: str
    rate: float
    commitment: str
    suspect: str
    time: str = field(compare=False)
    names: dict[str, str]
    """Of the dataset, the owner and the buyer, as far as the key has them."""
    marks: tuple[MarkResult, ...] = field(repr=False)
    choices: Choices = field(repr=False)
    folds: dict[str, Fold] = field(repr=False, compare=False)
    transcript: Transcript = field(repr=False, compare=False)
    """The raw answers, for `Evidence`. They are left out of every printed or saved form."""

    @property
    def detected(self) -> bool:
        return self.verdict == "detected"

    @property
    def unpaid(self) -> list[str]:
        """The owner's choices that the p-value does not allow for."""
        return [name for name, price in self.choices.unpaid.items() if price >= 2]

    @property
    def p_folds(self) -> dict[str, float]:
        """Each fold's own p-value, by its name."""
        return {name: fold.p_value for name, fold in self.folds.items()}

    @property
    def p_distribution(self) -> float:
        return self.p_folds.get("distribution", 1.0)

    @property
    def p_label(self) -> float:
        """With one target, or equal proportions, the two folds are one."""
        return self.p_folds.get("label", self.p_distribution)

    @property
    def sentence(self) -> str:
        if self.verdict == "inconclusive":
            return f"Inconclusive: {self.cause}. This audit shows nothing either way."
        if self.detected:
            return (
                "Detected: the suspect has learnt from the marked release. A model that never saw "
                "it would match the key this well with a probability of at most "
                f"{self.p_value:.2g}."
            )
        return (
            "No evidence that the suspect has learnt from the marked release, which does not rule "
            "it out. The chance that a model which never saw it matches the key this well is up "
            f"to p = {self.p_value:.2g}, and a detection needs {self.alpha:g} or less."
        )

    def to_dict(self) -> dict[str, Any]:
        plain = {
            name: value for name, value in vars(self).items() if name not in ("folds", "transcript")
        }
        derived = ("detected", "p_label", "p_distribution", "p_folds")
        plain |= {name: getattr(self, name) for name in derived}
        plain["choices"] = {"paid": self.choices.paid, "unpaid": list(self.choices.unpaid)}
        return {**plain, "marks": [asdict(mark) for mark in self.marks]}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_html(self) -> str:
        """One self-contained page."""
        return page(f"Dataset audit: {self.verdict}", self.to_section())

    def to_section(self) -> str:
        """The same as a part of another page."""
        return macros("audit/report.html").report(self, VERSION, _odds)

    def facts(self) -> dict[str, str]:
        looks = f"corrected for {self.looks} look{'s' * (self.looks != 1)}"
        dear = [f"{name} (x{price:.3g})" for name, price in self.choices.paid.items() if price >= 2]
        unpaid, described = self.unpaid, {"Success rate (WSR)": f"{self.wsr:.0%}"}
        if self.mode == "silent":
            described = {
                "Shipped rows ahead": f"in {self.wsr:.0%} of comparisons; chance gives 50%"
            }
        described |= {} if self.ds is None else {"Similarity (DS)": f"{self.ds:.2f}"}
        return {
            "p-value": f"{self.p_value:.2g} ({looks}; the key's floor is {self.floor:.2g})",
            "Alpha": f"{self.alpha:g}, the largest p-value that counts as a detection",
            **({"Paid for": ", ".join(dear)} if dear else {}),
            **({"Not paid for": _UNPAID_NOTE.format(" and ".join(unpaid))} if unpaid else {}),
            **{f"{name.capitalize()} fold": f"p = {p:.2g}" for name, p in self.p_folds.items()},
            # An innocent model can score high on these, and look guilty.
            **(described if self.detected else {}),
            "Queries": f"{self.queries:,}, of which {self.failed:,} failed",
            **({"Class order": _ORDER_NOTE} if self.by_position and not self.detected else {}),
            "Suspect": self.suspect,
            "Commitment": self.commitment,
            "Time": self.time,
        }

    def __str__(self) -> str:
        def shares(values: Iterable[float]) -> str:
            return " ".join(f"{value:.0%}" for value in values)

        answered = [mark.observed for mark in self.marks if mark.answers]
        facts = self.facts()
        if answered and self.detected:
            mean = [sum(column) / len(answered) for column in zip(*answered, strict=True)]
            facts["Target shares"] = f"{shares(mean)} (expected {shares(self.marks[0].expected)})"
        lines = [self.sentence, *(f"  {name:<18} {value}" for name, value in facts.items())]
        return "\n".join(map(printable, lines))
