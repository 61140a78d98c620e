"""Time large files, streams and a cluster against a plain copy with the same library."""

import csv
import json
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from datasets import Dataset, load_dataset
from distributed import LocalCluster
from timing import mark_file, row, seconds

import dip_hf
from dip_hf.data.opening import open_source
from dip_hf.marking.modes import mark_source
from dip_hf.marking.options import Options

MILLION = 10**6


def drawn_rows(rows: pa.Table, number: int, count: int = MILLION) -> pa.Table:
    """Rows drawn with replacement, each made distinct by a number at its end."""
    drawn = rows.take(np.random.default_rng(number).integers(len(rows), size=count))
    numbers = pa.array(np.arange(count) + number * count).cast(drawn["text"].type)
    texts = pc.binary_join_element_wise(drawn["text"], numbers, pa.scalar(" ", numbers.type))
    return pa.table({"text": texts, "label": drawn["label"]})


def write_tables(path: Path, tables: Iterator[pa.Table], schema: pa.Schema) -> Path:
    if path.suffix == ".jsonl":
        with path.open("w", encoding="utf-8") as file:
            for table in tables:
                table.to_pandas().to_json(file, orient="records", lines=True)
        return path
    with (pq.ParquetWriter if path.suffix == ".parquet" else pa.csv.CSVWriter)(path, schema) as out:
        for table in tables:
            out.write_table(table)
    return path


def copy_plainly(path: Path, copy: Path) -> None:
    if path.suffix == ".parquet":
        with pq.ParquetFile(path) as file, pq.ParquetWriter(copy, file.schema_arrow) as writer:
            for batch in file.iter_batches():
                writer.write_batch(batch)
        return
    settings: dict[str, Any] = {"encoding": "utf-8", "newline": ""}
    with path.open(**settings) as reader, copy.open("w", **settings) as output:
        if path.suffix == ".csv":
            csv.writer(output).writerows(csv.reader(reader))
        else:
            output.writelines(json.dumps(json.loads(line)) + "\n" for line in reader)


def _files(make: Callable[..., Path], folder: Path) -> Iterator[list[str]]:
    for suffix, name in (("parquet", "Parquet"), ("csv", "CSV"), ("jsonl", "JSONL")):
        for millions in (1, 10):
            path, copy = make(folder / f"a.{suffix}", range(millions)), folder / f"b.{suffix}"
            baseline = seconds(partial(copy_plainly, path, copy))
            if millions == 1:
                source = open_source(path)
                edits = mark_source(source, Options(selection="random")).edits
                taken = seconds(partial(source.write, edits, copy))
                yield row(f"{name}, 1M rows: apply the plan", taken, baseline)
            copy.unlink()
            yield row(f"{name}, {millions}M rows: `dip-hf mark`", mark_file(path), baseline)
            path.unlink()


def at_scale(ag_news: Path, folder: Path) -> Iterator[list[str]]:
    rows = pq.read_table(ag_news / "train.parquet")
    first = drawn_rows(rows, 0)

    def make(path: Path, numbers: range) -> Path:
        return write_tables(path, (drawn_rows(rows, number) for number in numbers), first.schema)

    yield from _files(make, folder)
    loaded = Dataset(first, fingerprint="0")
    yield row("`Dataset`, 1M rows: `mark`", seconds(lambda: dip_hf.mark(loaded)))

    def drain(stream: Any) -> None:
        deque(stream.with_format("arrow").iter(1000), maxlen=0)

    path = make(folder / "stream.parquet", range(1))
    stream = load_dataset("parquet", data_files=str(path), split="train", streaming=True)
    taken = seconds(lambda: drain(dip_hf.mark(stream).dataset))
    yield row("Stream, 1M rows: `mark`, then read it", taken, seconds(lambda: drain(stream)))

    (shards := folder / "shards").mkdir()
    for number in range(4):
        make(shards / f"train-{number}.jsonl", range(number, number + 1))
    alone = mark_file(shards).seconds
    sizes = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **sizes) as cluster:
        cost = mark_file(shards, "--scheduler", cluster.scheduler_address)
    yield row("4 JSONL shards of 1M rows: two workers against one process", cost, alone)
    shutil.rmtree(shards)
