"""Which split is marked, and which supplies the probes."""

from collections.abc import Collection
from typing import Any

from datasets import Dataset, DatasetDict, DatasetInfo, IterableDataset, IterableDatasetDict

from dip_hf.errors import DipError

HELD_OUT = ("validation", "valid", "val", "dev", "test")
STREAMED_PROBES = 2000


def training_split(names: Collection[str]) -> str:
    if "train" in names:
        return "train"
    found = [name for name in names if name.lower().startswith("train")] or list(names)
    if len(found) != 1:
        raise DipError(
            f"Cannot tell which of the splits {list(names)} is for training. Mark that one alone."
        )
    return found[0]


def split_for_marking(dataset: Any) -> tuple[Any, Dataset | None]:
    """The training split, which may be a stream, and the held-out one, which is not."""
    if isinstance(dataset, Dataset | IterableDataset):
        return dataset, None
    if not isinstance(dataset, DatasetDict | IterableDatasetDict):
        raise DipError(
            f"Expected a datasets.Dataset, DatasetDict or stream, not {type(dataset).__name__}. "
            "For a file or folder, use `dip-hf mark`."
        )
    train = dataset[training_split(dataset)]
    others = (dataset[name] for name in HELD_OUT if name in dataset)
    # A stream of text files does not know its features, so its probes come from training rows.
    alike = (s for s in others if s is not train and s.features and s.features == train.features)
    return train, next(filter(len, map(_in_memory, alike)), None)


def _in_memory(split: Any) -> Dataset:
    if isinstance(split, Dataset):
        return split
    first = next(iter(split.with_format("arrow").iter(STREAMED_PROBES)), None)
    table = split.features.arrow_schema.empty_table() if first is None else first
    return Dataset(table, DatasetInfo(features=split.features), fingerprint="0")
