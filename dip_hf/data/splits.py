"""Which split is marked, and which supplies the probes."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
from datasets import Dataset, DatasetDict, DatasetInfo, IterableDataset, IterableDatasetDict

from dip_hf.common.errors import DipError
from dip_hf.data.features import plain_types

type Splits = Any
"""A Dataset, a stream, or a dict of either."""

TRAINING = ("train", "training")
# The first of these that exists supplies the probes: the Hub hides the labels of many test splits.
HELD_OUT = ("validation", "valid", "val", "dev", "test", "testing", "eval")
UNLABELLED = ("unsupervised", "unlabeled", "unlabelled")
STREAMED_PROBES = 2000
BATCH = 10_000


def training_split(names: Collection[str]) -> str:
    if "train" in names:
        return "train"
    found = [name for name in names if name.lower().startswith("train")] or list(names)
    if len(found) != 1:
        raise DipError(
            f"Cannot tell which of the splits {list(names)} is for training. Mark that one alone."
        )
    return found[0]


def split_for_marking(dataset: Splits) -> tuple[Splits, Dataset | None]:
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


def tables_beside_training(dataset: Splits) -> Iterator[pa.Table]:
    for name, split in dataset.items() if isinstance(dataset, dict) else ():
        if name != training_split(dataset):
            yield from map(plain_types, split.with_format("arrow").iter(BATCH))


def with_training_split(dataset: Splits, train: Splits) -> Splits:
    if not isinstance(dataset, dict):
        return train
    return type(dataset)(dataset | {training_split(dataset): train})


def _in_memory(split: Splits) -> Dataset:
    if isinstance(split, Dataset):
        return split
    first = next(iter(split.with_format("arrow").iter(STREAMED_PROBES)), None)
    table = split.features.arrow_schema.empty_table() if first is None else first
    return Dataset(table, DatasetInfo(features=split.features), fingerprint="0")
