"""Time large files, streams and a cluster against a plain copy with the same library."""

import shutil
import sys
import time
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
from distributed import Client, LocalCluster
from PIL import Image
from timing import mark_file, process, row, seconds

import dip_hf
from dip_hf.media.images import save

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


def _copy_as_a_process(path: Path, copy: Path) -> float:
    return process(sys.executable, Path(__file__).with_name("plain_copy.py"), path, copy).seconds


def _files(make: Callable[..., Path], folder: Path) -> Iterator[list[str]]:
    for suffix, name, sizes in (
        ("parquet", "Parquet", (1, 10)),
        ("csv", "CSV", (1,)),
        ("jsonl", "JSONL", (1,)),
    ):
        for millions in sizes:
            path, copy = make(folder / f"a.{suffix}", range(millions)), folder / f"b.{suffix}"
            baseline = _copy_as_a_process(path, copy)
            copy.unlink()
            yield row(f"{name}, {millions}M rows", mark_file(path), baseline)
            yield row("The same, silent", mark_file(path, "--mode", "silent"), baseline)
            path.unlink()


def _awkward_files(rows: pa.Table, folder: Path) -> Iterator[list[str]]:
    drawn_rows(rows, 0, 2 * MILLION).to_pandas().to_json(
        path := folder / "a.json", orient="records"
    )
    yield row(f"A JSON list of {path.stat().st_size / MILLION:.0f} MB", mark_file(path))
    parts = (drawn_rows(rows, number, 5000)["text"].to_pylist() for number in range(1000))
    pq.write_table(pa.table({"text": map(" ".join, parts)}), path := folder / "long.parquet", 50)
    yield row("Parquet, 1,000 rows of 1 MB", mark_file(path))


def _photos(folder: Path) -> list[str]:
    """A few pictures, made distinct by a comment."""
    rng, blank = np.random.default_rng(0), b"0" * 8
    small = (
        Image.fromarray(rng.integers(256, size=(75, 100, 3), dtype=np.uint8)) for _ in range(5)
    )
    files = [save(each.resize((4000, 3000)), "JPEG", comment=blank) for each in small]
    for number in range(2500):
        (path := folder / "photos" / str(number % 5) / f"{number}.jpg").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(files[number % 5].replace(blank, b"%08d" % number, 1))
    baseline = seconds(partial(shutil.copytree, folder / "photos", folder / "copy"))
    shutil.rmtree(folder / "copy")
    cost = mark_file(folder / "photos", "--rate", 0.02)
    shutil.rmtree(folder / "photos")
    return row("2,500 photos of 12 megapixels, 50 marked", cost, baseline)


def _cluster(make: Callable[..., Path], shards: Path) -> Iterator[list[str]]:
    shards.mkdir()
    for number in range(4):
        make(shards / f"train-{number}.jsonl", range(number, number + 1))
    alone = mark_file(shards).seconds
    sizes = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **sizes) as cluster, Client(cluster) as client:
        before = sum(client.run(time.process_time).values())
        cost = mark_file(shards, "--scheduler", cluster.scheduler_address)
        others = sum(client.run(time.process_time).values()) - before
    share = cost.busy / (cost.busy + others)
    yield row(
        f"4M rows of JSONL on two workers; the client has {share:.0%} of the CPU time", cost, alone
    )


def at_scale(ag_news: Path, folder: Path) -> Iterator[list[str]]:
    rows = pq.read_table(ag_news / "train.parquet")
    first = drawn_rows(rows, 0)

    def make(path: Path, numbers: range) -> Path:
        return write_tables(path, (drawn_rows(rows, number) for number in numbers), first.schema)

    def drain(stream: Any) -> None:
        deque(stream.with_format("arrow").iter(1000), maxlen=0)

    yield from _files(make, folder)
    yield from _awkward_files(rows, folder)
    yield _photos(folder)
    loaded = Dataset(first, fingerprint="0")
    plain, shuffled = (seconds(partial(dip_hf.mark, each)) for each in (loaded, loaded.shuffle(0)))
    yield row("A shuffled `Dataset` of 1M rows, against the plain one", shuffled, plain)
    path = make(folder / "stream.parquet", range(1))
    stream = load_dataset("parquet", data_files=str(path), split="train", streaming=True)
    taken = seconds(lambda: drain(dip_hf.mark(stream).dataset))
    yield row("A stream of 1M rows, marked and read", taken, seconds(lambda: drain(stream)))
    yield from _cluster(make, folder / "shards")
