"""Parquet files, `save_to_disk` folders and Hub datasets."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, DatasetDict, Features, load_dataset, load_from_disk

from dip_hf.errors import DipError
from dip_hf.files.base import Reading, Source
from dip_hf.marking.columns import features_of
from dip_hf.marking.rewrite import Edits, Splicer, with_edits
from dip_hf.marking.splits import split_for_marking
from dip_hf.marking.survey import Survey, survey_if_large


@contextmanager
def parquet_file(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with (
            path.open("rb") as raw,
            pq.ParquetFile(raw, buffer_size=2**20, pre_buffer=False) as file,
        ):
            yield file
    except pa.ArrowException as error:
        raise DipError(f"{path} is not a readable Parquet file: {error}") from None
    except OSError as error:
        # Arrow reports damage as an OSError without a number. A full disk has one.
        if error.errno:
            raise
        raise DipError(f"{path} is not a readable Parquet file: {error}") from None


def write_groups(
    groups: Iterable[pa.Table], schema: pa.Schema, like: Any, splicer: Splicer, destination: Path
) -> None:
    """`like` is the metadata of the file whose compression is kept."""
    codec = like.row_group(0).column(0).compression if like.num_row_groups else "NONE"
    codec, start = codec.replace("UNCOMPRESSED", "NONE"), 0
    with destination.open("wb") as raw, pq.ParquetWriter(raw, schema, compression=codec) as writer:
        for group in filter(len, groups):
            writer.write_table(splicer(group, [start]), len(group))
            start += len(group)


class Parquet(Source):
    def __init__(self, path: Path, reading: Reading) -> None:
        with parquet_file(path) as file:
            self.metadata, self.table = file.metadata, file.read()

    @property
    def features(self) -> Features:
        return features_of(self.table.schema)

    def write(self, edits: Edits, destination: Path) -> None:
        sizes = (self.metadata.row_group(n).num_rows for n in range(self.metadata.num_row_groups))
        groups = (self.table[first:last] for first, last in pairwise(accumulate(sizes, initial=0)))
        splicer = Splicer(edits, self.table, self.features)
        write_groups(groups, self.table.schema, self.metadata, splicer, destination)


class Loaded(Source):
    """A Dataset or DatasetDict. The output is a folder of Parquet files."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.train, self._held_out = split_for_marking(dataset)
        if not isinstance(self.train, Dataset):
            raise DipError("This needs a Dataset, not a stream. Load it without streaming=True.")
        self.table = self.train.with_format("arrow")[:]

    @property
    def data(self) -> pa.Table | Survey:
        return survey_if_large(self.table)

    @property
    def features(self) -> Features:
        return self.train.features

    @property
    def held_out(self) -> Dataset | None:
        return self._held_out

    def write(self, edits: Edits, destination: Path) -> None:
        write_parquet(with_edits(self.dataset, edits), destination)


class Saved(Loaded):
    """A folder from `save_to_disk`. Cache files in it are not carried over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            dataset = load_from_disk(str(path))
        except (pa.ArrowException, OSError, ValueError, KeyError) as error:
            raise DipError(f"{path} is not a whole saved dataset: {error}") from None
        super().__init__(dataset)

    @staticmethod
    def found_in(path: Path) -> bool:
        return (path / "dataset_dict.json").is_file() or (path / "state.json").is_file()

    def write(self, edits: Edits, destination: Path) -> None:
        def shards(folder: Path) -> int:
            return len(json.loads((folder / "state.json").read_bytes())["_data_files"]) or 1

        counts: Any = (
            {split: shards(self.path / split) for split in self.dataset}
            if isinstance(self.dataset, DatasetDict)
            else shards(self.path)
        )
        with_edits(self.dataset, edits).save_to_disk(str(destination), num_shards=counts)


class OnHub(Loaded):
    """`OWNER/NAME` or `OWNER/NAME:CONFIG`."""

    def __init__(self, name: str) -> None:
        try:
            dataset = load_dataset(*name.split(":", 1))
        except Exception as error:
            raise DipError(
                f"There is no file or folder {name}, and it does not load from the Hub: {error}"
            ) from error
        super().__init__(dataset)


SHARD_BYTES = 500 * 10**6


def write_parquet(dataset: Any, folder: Path) -> dict[str, str]:
    """Write the Hub's usual layout, and return each split's file pattern."""
    splits = dataset if isinstance(dataset, dict) else {"train": dataset}
    (folder / "data").mkdir(parents=True)
    for name, split in splits.items():
        if not isinstance(split, Dataset):
            split.to_parquet(str(folder / "data" / f"{name}-00000-of-00001.parquet"))
            continue
        # Untouched splits may still point at image files on this machine.
        split = with_edits(split, {}).with_format(None)
        count = min(split.data.nbytes // SHARD_BYTES + 1, max(1, len(split)))
        for number in range(count):
            shard = split.shard(count, number) if count > 1 else split
            shard.to_parquet(folder / "data" / f"{name}-{number:05}-of-{count:05}.parquet")
    return {str(name): f"data/{name}-*" for name in splits}
