"""A Dataset, a `save_to_disk` folder or a dataset on the Hub."""

import atexit
import json
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, DatasetDict, Features, load_dataset, load_from_disk
from datasets.features.features import require_storage_embed
from datasets.table import embed_table_storage

from dip_hf.common.errors import DipError
from dip_hf.data.edits import Changes, Edits, Splicer
from dip_hf.data.features import flattened, table_in
from dip_hf.data.source import HeldTable
from dip_hf.data.splits import (
    Splits,
    split_for_marking,
    tables_beside_training,
    with_training_split,
)

SHARD_BYTES = 500 * 10**6
FILES_IN_A_BATCH, ROWS_IN_A_BATCH = 100, 10_000
IN_MEMORY_BYTES = 2**29


class Loaded(HeldTable):
    """A Dataset or DatasetDict. As files, the output is a folder of Parquet."""

    def __init__(self, dataset: Splits) -> None:
        self.dataset = dataset
        given, self._held_out = split_for_marking(dataset)
        self.train, self._style = flattened(given), given.format
        super().__init__(table_in(self.train))

    @property
    def features(self) -> Features:
        return self.train.features

    @property
    def held_out(self) -> Dataset | None:
        return self._held_out

    def other_splits(self) -> Iterator[pa.Table]:
        return tables_beside_training(self.dataset)

    def edited(
        self, edits: Edits, batch_size: int | None = None, num_proc: int | None = None
    ) -> Splits:
        style = self._style
        marked = _changed(self.train, edits, batch_size, num_proc).with_format(
            style["type"], style["columns"], style["output_all_columns"], **style["format_kwargs"]
        )
        return with_training_split(self.dataset, marked)

    def write(self, edits: Edits, destination: Path) -> None:
        write_parquet(self.edited(edits), destination)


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
        self.edited(edits).save_to_disk(str(destination), num_shards=counts)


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


def write_parquet(dataset: Splits, folder: Path) -> dict[str, str]:
    """Write the Hub's usual layout, and return each split's file pattern."""
    splits = dataset if isinstance(dataset, dict) else {"train": dataset}
    (folder / "data").mkdir(parents=True)
    for name, split in splits.items():
        shards = _write_shards(split, folder / "data" / str(name))
        for number, shard in enumerate(shards):
            shard.rename(shard.parent / f"{name}-{number:05}-of-{len(shards):05}.parquet")
    return {str(name): f"data/{name}-*" for name in splits}


def _write_shards(split: Any, stem: Path) -> list[Path]:
    """A batch at a time, with the bytes of every picture and recording in place of its path."""
    has_files = not split.features or any(map(require_storage_embed, split.features.values()))
    batches = split.with_format("arrow").iter(FILES_IN_A_BATCH if has_files else ROWS_IN_A_BATCH)

    def embed(table: pa.Table) -> pa.Table:
        return embed_table_storage(
            table.cast(split.features.arrow_schema) if split.features else table
        )

    tables, shards = map(embed, batches) if has_files else batches, list[Path]()
    table = next(tables, None)
    table = split.features.arrow_schema.empty_table() if table is None else table
    schema = split.features.arrow_schema if split.features else table.schema
    while table is not None:
        shards.append(path := stem.parent / f"{stem.name}-{len(shards)}")
        with (
            path.open("wb") as file,
            pq.ParquetWriter(file, schema, data_page_version="1.0") as out,
        ):
            while table is not None and file.tell() < SHARD_BYTES:
                out.write_table(table.cast(schema))
                table = next(tables, None)
    return shards


def _changed(
    dataset: Dataset, changes: Changes, batch_size: int | None = None, num_proc: int | None = None
) -> Dataset:
    """One batched Arrow map that decodes nothing and keeps all other bytes."""
    splicer = Splicer(changes, dataset.data, dataset.features)
    cache = None
    if splicer.linked or dataset.data.nbytes > IN_MEMORY_BYTES:
        # The default cache would leave marked rows beside the source, or in a shared folder.
        folder = tempfile.mkdtemp(prefix="dip-hf-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        cache = str(Path(folder, "release.arrow"))
    batch_size = batch_size or (256 if splicer.pictures else 20_000)
    return dataset.with_format("arrow").map(
        splicer,
        batched=True,
        with_indices=True,
        batch_size=batch_size,
        writer_batch_size=batch_size,
        num_proc=num_proc,
        features=dataset.features,
        keep_in_memory=cache is None,
        cache_file_name=cache,
        load_from_cache_file=False,
        # The default fingerprint hashes the edits, and would confirm a guessed key.
        new_fingerprint=secrets.token_hex(8),
        desc="Writing marks",
    )
