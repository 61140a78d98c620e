"""Which split is marked, and which supplies the probes."""

from collections.abc import Collection
from typing import Any

from datasets import Dataset, DatasetDict

from dip_hf.errors import DipError

HELD_OUT = ("validation", "valid", "val", "dev", "test")


def training_split(names: Collection[str]) -> str:
    if "train" in names:
        return "train"
    found = [name for name in names if name.lower().startswith("train")] or list(names)
    if len(found) != 1:
        raise DipError(
            f"Cannot tell which of the splits {list(names)} is for training. Mark that one alone."
        )
    return found[0]


def split_for_marking(dataset: Any) -> tuple[Dataset, Dataset | None]:
    if isinstance(dataset, Dataset):
        return dataset, None
    if not isinstance(dataset, DatasetDict):
        raise DipError(
            f"Expected a datasets.Dataset or DatasetDict, not {type(dataset).__name__}. "
            "For a file or folder, use `dip-hf mark`."
        )
    train = dataset[training_split(dataset)]
    others = (dataset[name] for name in HELD_OUT if name in dataset)
    alike = (s for s in others if s is not train and s.features == train.features and len(s))
    return train, next(alike, None)
