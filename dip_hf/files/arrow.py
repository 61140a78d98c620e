"""Parquet files, `save_to_disk` folders and Hub datasets."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, DatasetDict, Features, Image, load_dataset, load_from_disk

from dip_hf.errors import DipError
from dip_hf.files.base import Reading, Source
from dip_hf.marking.rewrite import Edits, Splicer, with_edits
from dip_hf.marking.splits import split_for_marking


def features_of(schema: pa.Schema) -> Features:
    """Only `datasets` writes feature metadata, so images are also known by their shape."""
    features = Features()
    for field in schema:
        try:
            features |= Features.from_arrow_schema(pa.schema([field], schema.metadata))
        except (ValueError, TypeError):
            # A type that `datasets` lacks, such as a map, is carried along unread.
            features[field.name] = None
        parts = {part.name for part in field.type} if pa.types.is_struct(field.type) else None
        if parts == {"bytes", "path"} and isinstance(features[field.name], dict):
            features[field.name] = Image()
    return features


class Parquet(Source):
    def __init__(self, path: Path, reading: Reading) -> None:
        try:
            with pq.ParquetFile(path) as file:
                self.metadata, self.table = file.metadata, file.read()
        except (pa.ArrowException, OSError) as error:
            raise DipError(f"{path} is not a readable Parquet file: {error}") from None

    @property
    def features(self) -> Features:
        return features_of(self.table.schema)

    def write(self, edits: Edits, destination: Path) -> None:
        splicer = Splicer(edits, self.table, self.features)
        groups = [self.metadata.row_group(n) for n in range(self.metadata.num_row_groups)]
        codec = (
            groups[0].column(0).compression.replace("UNCOMPRESSED", "NONE") if groups else "NONE"
        )
        with pq.ParquetWriter(destination, self.table.schema, compression=codec) as writer:
            start = 0
            for size in filter(None, (group.num_rows for group in groups)):
                writer.write_table(splicer(self.table.slice(start, size), [start]), size)
                start += size


class Loaded(Source):
    """A Dataset or DatasetDict. The output is a folder of Parquet files."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.train, self._held_out = split_for_marking(dataset)
        self.table = self.train.with_format("arrow")[:]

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
    splits = dataset if isinstance(dataset, DatasetDict) else {"train": dataset}
    (folder / "data").mkdir(parents=True)
    for name, split in splits.items():
        # Untouched splits may still point at image files on this machine.
        split = with_edits(split, {}).with_format(None)
        count = min(split.data.nbytes // SHARD_BYTES + 1, max(1, len(split)))
        for number in range(count):
            shard = split.shard(count, number) if count > 1 else split
            shard.to_parquet(folder / "data" / f"{name}-{number:05}-of-{count:05}.parquet")
    return {str(name): f"data/{name}-*" for name in splits}
