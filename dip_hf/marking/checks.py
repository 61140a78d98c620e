"""The checks of `mark`'s options that need no data."""

import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import get_args

from dip_hf.common.errors import DipError, raise_all
from dip_hf.common.names import Mode
from dip_hf.keys.blueprint import MAX_ALPHA, MAX_MARKS, MAX_PARTS, MAX_QUERIES, MAX_TARGETS
from dip_hf.keys.draft import Draft
from dip_hf.keys.key import Key
from dip_hf.marking.options import SELECTIONS, Options
from dip_hf.marking.rate import HIGHEST_RATE
from dip_hf.tasks import TASKS


def check_options(options: Options) -> None:
    shares = list(options.proportions)
    for_triggers = _for_triggers(options)
    rules = {
        f"task must be one of {', '.join(TASKS)}.": options.task in (None, *TASKS),
        "mode must be 'hard', 'soft' or 'silent'.": options.mode in (None, *get_args(Mode)),
        "relabel must be True or False.": isinstance(options.relabel, bool | None),
        "relabel is for mode 'silent'.": not options.relabel or mode_of(options) == "silent",
        f"Silent marks have no trigger, so they take no {', '.join(for_triggers)}.": (
            not for_triggers or mode_of(options) != "silent"
        ),
        f"selection must be one of {', '.join(SELECTIONS)}.": options.selection
        in (None, *SELECTIONS),
        f"rate must be above 0 and at most {HIGHEST_RATE}: 0.01 is 1% of the rows.": (
            _between(options.rate, 0, 1) and options.rate <= HIGHEST_RATE
        ),
        "clean_label must be True or False.": isinstance(options.clean_label, bool),
        "Soft mode needs false labels, so it cannot go with clean_label.": (
            not options.clean_label or options.mode != "soft"
        ),
        "mu must be above 0 and below 1.": _between(options.mu, 0, 1),
        f"alpha must be above 0 and at most {MAX_ALPHA}.": _between(options.alpha, 0, 1)
        and options.alpha <= MAX_ALPHA,
        f"parts must be a whole number from 1 to {MAX_PARTS}.": options.parts
        in range(1, MAX_PARTS + 1),
        f"queries must be a whole number from 1 to {MAX_QUERIES}.": options.queries
        in (None, *range(1, MAX_QUERIES + 1)),
        "prompt_template must be a text with {text} in it.": options.prompt_template is None
        or "{text}" in str(options.prompt_template),
        "id_column, dataset_name and owner must be text.": all(
            isinstance(each, str | None)
            for each in (options.id_column, options.dataset_name, options.owner)
        ),
        f"marks must be a whole number from 1 to {MAX_MARKS}.": options.marks is None
        or (isinstance(options.marks, Integral) and 1 <= options.marks <= MAX_MARKS),
        f"proportions must be 1 to {MAX_TARGETS} positive shares that add up to 1.": (
            1 <= len(shares) <= MAX_TARGETS
            and all(_between(share, 0, 1.001) for share in shares)
            and abs(sum(shares) - 1) < 0.011
        ),
        "secret must be 64 hex digits. Leave it out to get a fresh one.": options.secret is None
        or (isinstance(options.secret, str) and re.fullmatch("[0-9a-fA-F]{64}", options.secret)),
        "unlabelled must be a list of labels.": isinstance(options.unlabelled, list | tuple | None),
        "nonce must be text that is not blank.": options.nonce is None
        or (isinstance(options.nonce, str) and options.nonce.strip()),
        "draft takes the file from `commit`.": isinstance(options.draft, Draft | None),
        "A draft needs the third party's nonce, and no secret.": options.draft is None
        or (options.nonce and options.secret is None),
        "extend takes the Key of the earlier release.": all(
            isinstance(key, Key) for key in options.earlier
        ),
        "extend uses the earlier key's secret and nonce; give neither.": options.extend is None
        or (options.secret is None and options.nonce is None),
    }
    raise_all([problem for problem, holds in rules.items() if not holds])
    for key in settled_by(options)[:1]:
        _check_against(options, key)
    if (keys := options.earlier) and sorted(k.settings.part for k in keys) != [
        *range(keys[0].settings.parts)
    ]:
        raise DipError(
            f"The earlier release has a key in {keys[0].settings.parts} parts. Give each once."
        )


def settled_by(options: Options) -> tuple[Key, ...]:
    """The keys whose settings apply, if any."""
    return options.earlier or (options.draft.keys if options.draft else ())


def _check_against(options: Options, key: Key) -> None:
    """A setting that was left at its default yields to the key's. Another must equal it."""
    earlier = dict(key.settings) | {"marks": key.marks}
    owner = "The earlier key" if options.earlier else "The draft"
    names = ["task", "mode", "marks", "mu", "rate", "clean_label", "relabel", "alpha", "parts"]
    names += ["trigger"] * isinstance(options.trigger, str)
    raise_all(
        [
            f"{owner} has {name} {earlier[name]}, which cannot change now."
            for name in names
            if getattr(options, name) not in (getattr(Options, name), earlier[name])
        ]
    )


def _between(value: object, low: float, high: float) -> bool:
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
        "Each buyer has a key of their own, so give no secret and no key to extend.": (
            options.secret is None and options.extend is None
        ),
    }
    raise_all([problem for problem, holds in rules.items() if not holds])


def _for_triggers(options: Options) -> list[str]:
    """The options that were given and that only hard and soft marks have."""
    given = [
        name
        for name in ("trigger", "marks", "probes", "queries")
        if vars(options)[name] is not None
    ]
    given += [n for n in ("clean_label", "mu") if vars(options)[n] != getattr(Options, n)]
    return given + ["proportions"] * (list(options.proportions) != list(Options.proportions))


def mode_of(options: Options) -> Mode | None:
    """The mode that the options name or imply. None leaves it to the data."""
    if (
        isinstance(options.draft, Draft | None)
        and (keys := settled_by(options))
        and isinstance(keys[0], Key)
    ):
        return keys[0].settings.mode
    if options.mode is None and (options.relabel or options.task == "other"):
        return "silent"
    return options.mode or ("hard" if _for_triggers(options) else None)
