"""The options of `mark`, for Python and the command line alike.

Nothing heavy is imported here, so that `dip-hf --help` stays quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast, get_args

from dip_hf.common.names import Mode, TaskName
lazy from dip_hf.keys.draft import Draft
lazy from dip_hf.keys.key import Key

# A dataclass evaluates its annotations, but not what an alias stands for.
type Keys = Key | Sequence[Key]
type Committed = Draft

SELECTIONS = ("arguable", "kmeans", "random")


def _option(default: Any, text: str, **flag: Any) -> Any:
    """`flag` holds argparse's keywords. Without any, the command has no flag of this name."""
    return field(default=default, metadata={"help": text, "flag": flag})


@dataclass(frozen=True, kw_only=True, repr=False)
class Options:
    task: TaskName | None = _option(None, "inferred if left out", choices=get_args(TaskName))
    input_column: str | Sequence[str] | None = _option(
        None, "inferred if left out; two are a pair", action="append", metavar="NAME"
    )
    label_column: str | None = _option(
        None, "inferred if left out; for generation, the replies", metavar="NAME"
    )
    unlabelled: Sequence[str] | None = _option(
        None,
        "a label that means none; if left out, -1, NA and the like",
        action="append",
        metavar="LABEL",
    )
    mode: Mode | None = _option(
        None,
        "hard plants triggers that show in labels or text, and soft in confidences; silent "
        "withholds rows, and changes none. If left out, "
        "hard where that breaks no row, and else silent",
        choices=get_args(Mode),
    )
    rate: float = _option(0.01, "the largest share of rows that is changed or withheld", type=float)
    relabel: bool | None = _option(
        None,
        "in silent mode, keep every row: a few get their other arguable label, or another order "
        "of their choices",
        action="store_true",
    )
    trigger: object = _option(
        None,
        "text: name, sentence, word, style, ood; images: ripples, specks, frame, subtle, patch, "
        "blend, reflection, warp, ood. The first is the default, and specks for small grey "
        "images",
        metavar="NAME",
    )
    marks: int | None = _option(
        None, "if left out, what the classes call for and the rows can carry", type=int
    )
    proportions: Sequence[float] = _option(
        (0.2, 0.8), "each target's share of a mark's rows in hard mode", type=float, metavar="A,B"
    )
    mu: float = _option(0.25, "the target's share of a mark's rows in soft mode", type=float)
    clean_label: bool = _option(
        False, "change no label: triggers go on rows that have the target", action="store_true"
    )
    selection: str | None = _option(
        None,
        "arguable takes rows that nearly have their new label, and kmeans spreads them over the "
        "data. If left out, what suits the trigger",
        choices=SELECTIONS,
    )
    encoder: Any = _option(
        None, "a model's name, or embeddings: a function, an array or a .npy file", metavar="NAME"
    )
    probes: Any = _option(
        None, "held-out rows to carry the triggers when verifying", metavar="PATH"
    )
    alpha: float = _option(0.001, "the false-alarm rate of a detection; at most 0.05", type=float)
    queries: int | None = _option(
        None, "the usual number for an audit, if not 100", type=int, metavar="N"
    )
    prompt_template: str | None = _option(
        None, "one that audits of a generative model will use", metavar="TEXT"
    )
    parts: int = _option(
        1, "keys for one release, of which evidence spends only one", type=int, metavar="N"
    )
    id_column: str | None = _option(
        None, "what later versions know a row by, if not its content", metavar="NAME"
    )
    dataset_name: str | None = _option(None, "for reports and timestamps", metavar="NAME")
    owner: str | None = _option(None, "for reports and timestamps", metavar="NAME")
    secret: str | None = _option(None, "64 hex digits; fresh from the operating system if left out")
    nonce: str | None = _option(
        None, "a third party's text, received after the commitment was published"
    )
    extend: Keys | None = _option(
        None, "the key of an earlier version, or its parts, whose settings apply"
    )
    draft: Committed | None = _option(None, "the keys of a commitment, whose settings apply")
    batch_size: int | None = _option(None, "for `datasets.map`; it does not affect the result")
    num_proc: int | None = _option(None, "for `datasets.map`; it does not affect the result")

    @property
    def earlier(self) -> tuple[Key, ...]:
        """The keys to extend."""
        if isinstance(self.extend, list | tuple):
            return tuple(self.extend)
        return () if self.extend is None else (cast("Key", self.extend),)

    @property
    def input_columns(self) -> tuple[str, ...]:
        given = self.input_column or ()
        return (given,) if isinstance(given, str) else tuple(given)
