"""`mark`: a dataset in, a marked dataset and its key out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from datasets import Dataset, DatasetDict

from dip_hf.errors import DipError
from dip_hf.key import Key
from dip_hf.marking.marker import Marked, Marker
from dip_hf.marking.options import Options
from dip_hf.marking.rewrite import apply_edits
from dip_hf.tasks.base import Mode, TaskName
from dip_hf.triggers import Trigger

HELD_OUT = ("validation", "valid", "val", "dev", "test")


@dataclass(frozen=True)
class Release(Marked):
    """The marked dataset, which is for buyers, and the key, which is not."""

    dataset: Any = field(repr=False)


def training_split(names: Collection[str]) -> str:
    trains = [name for name in names if name.lower().startswith("train")]
    if "train" in names:
        return "train"
    if len(found := trains or list(names)) != 1:
        raise DipError(
            f"Cannot tell which of the splits {list(names)} is for training. Mark that one alone."
        )
    return found[0]


def marker_for(dataset: Any, options: Options) -> Marker:
    if not isinstance(dataset, Dataset | DatasetDict):
        raise DipError(
            f"Expected a datasets.Dataset or DatasetDict, not {type(dataset).__name__}. "
            "For a file or folder, use `dip-hf mark`."
        )
    held_out = None
    if isinstance(dataset, DatasetDict):
        train = dataset[training_split(dataset)]
        others = [dataset[name] for name in HELD_OUT if name in dataset]
        alike = [s for s in others if s is not train and s.features == train.features and len(s)]
        dataset, held_out = train, alike[0] if alike else None
    return Marker(dataset.with_format("arrow")[:], dataset.features, held_out, options)


def with_edits(
    dataset: Any, marked: Marked, batch_size: int | None = None, num_proc: int | None = None
) -> Any:
    if isinstance(dataset, Dataset):
        return apply_edits(dataset, marked.edits, batch_size, num_proc)
    name = training_split(dataset)
    return DatasetDict(dataset | {name: with_edits(dataset[name], marked, batch_size, num_proc)})


def mark(
    dataset: Any,
    *,
    task: TaskName | None = None,
    input_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    mode: Mode = "hard",
    trigger: str | Trigger | None = None,
    marks: int | None = None,
    proportions: Sequence[float] = (0.2, 0.8),
    mu: float = 0.25,
    rate: float = 0.01,
    selection: str = "kmeans",
    encoder: Any = None,
    probes: Any = None,
    alpha: float = 0.001,
    secret: str | None = None,
    nonce: str | None = None,
    extend: Key | None = None,
    batch_size: int | None = None,
    num_proc: int | None = None,
) -> Release:
    """Watermark a Dataset, or the training split of a DatasetDict. The input is not changed.

    Args:
        task, input_column, label_column: inferred when left out. Two input columns are a pair.
        mode: "hard" is verified from labels or text, "soft" from confidences.
        trigger: a built-in name or a `Trigger`. The default is "sentence" or "patch".
        marks: by default, as many as the options call for and the rows can carry.
        proportions: the share of a mark's rows that each of its targets gets, in hard mode.
        mu: the share of a mark's rows that get its target, in soft mode.
        rate: the largest share of rows that may change.
        selection: "kmeans" spreads the marked rows over the data; "random" downloads nothing.
        encoder: a model name, a function from inputs to embeddings, or one embedding a row.
        probes: a Dataset or list of inputs to carry the triggers when verifying.
        alpha: the false-alarm rate at which the verdict is "detected".
        secret: 64 hex digits. Fresh from the operating system by default.
        nonce: a third party's text, received after the commitment was published.
        extend: the key of an earlier version, whose settings then apply.
        batch_size, num_proc: passed to `datasets.map`. They do not affect the result.
    """
    options = Options(
        task=task,
        input_column=input_column,
        label_column=label_column,
        mode=mode,
        trigger=trigger,
        marks=marks,
        proportions=proportions,
        mu=mu,
        rate=rate,
        selection=selection,
        encoder=encoder,
        probes=probes,
        alpha=alpha,
        secret=secret,
        nonce=nonce,
        extend=extend,
    )
    marked = marker_for(dataset, options).mark()
    return Release(**vars(marked), dataset=with_edits(dataset, marked, batch_size, num_proc))
