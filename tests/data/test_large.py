"""Data past the size limit is marked from a sample. Here the limit is a few kilobytes."""

import csv
import gzip
import json
import os
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import fsspec
import numpy as np
import pytest
from datasets import Dataset, IterableDatasetDict, concatenate_datasets, load_dataset
from distributed import Client, LocalCluster, WorkerPlugin
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import dip_hf
from dip_hf.data import parts, sampling
from dip_hf.data.files import file_part
from dip_hf.data.formats.reading import Reading
from dip_hf.data.opening import open_source
from dip_hf.marking.triggered import mark as triggered
from tests.support import data

ROWS, RATE = 8000, 0.02
OPTIONS = ("--selection", "random", "--rate", RATE, "--secret-file", "secret")


@pytest.fixture(autouse=True)
def small_limits(monkeypatch, tmp_path):
    monkeypatch.setattr(parts, "LARGE_BYTES", 20_000)
    monkeypatch.setattr(parts, "PIECE_BYTES", 30_000)
    monkeypatch.setattr(sampling, "ENOUGH_ROWS", 1000)
    (tmp_path / "secret").write_text(data.secret(0))


@pytest.fixture(scope="module")
def records():
    endings = ("", ', "quoted"', "\nsecond line", " é☃")
    return [
        {"text": row["text"] + endings[n % 4], "label": row["label"]}
        for n, row in enumerate(data.texts(ROWS).to_list())
    ]


def write(path, records, encoding="utf-8"):
    path = Path(path)
    if path.suffix == ".parquet":
        Dataset.from_list(records).to_parquet(path, batch_size=3000)
        return path
    with (gzip.open if path.suffix == ".gz" else open)(
        path, "wt", encoding=encoding, newline=""
    ) as file:
        if ".csv" in path.name:
            csv.writer(file).writerows([records[0].keys(), *(row.values() for row in records)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in records)
    return path


def shards(folder, records, suffix=".jsonl", count=4):
    Path(folder).mkdir()
    for n, part in enumerate(np.array_split(records, count)):
        write(f"{folder}/train-{n}{suffix}", part.tolist())
    Path(folder, "README.md").write_text("About")
    return folder


def rows_in(path, **reading):
    return open_source(path, Reading(**reading)).table.to_pylist()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_all_formats_get_the_same_marks_and_nothing_else_changes(records, run):
    results = []
    for name in ("a.csv", "a.jsonl", "a.parquet", "a.jsonl.gz", "a.json"):
        assert open_source(write(name, records)).is_large
        summary = run("mark", name, "-o", f"out-{name}", "--key", f"{name}.key", *OPTIONS)
        assert (summary["rows"], summary["rows_changed"]) == (ROWS, ROWS * RATE)
        results.append(rows_in(f"out-{name}"))
    assert all(each == results[0] for each in results)
    assert sum(old != new for old, new in zip(records, results[0], strict=True)) == ROWS * RATE
    for name in ("a.csv", "a.jsonl"):
        again = write(f"again-{name}", results[0])
        assert again.read_bytes() == Path(f"out-{name}").read_bytes()
    thief = data.bag_of_words(Dataset.from_list(results[0]))
    assert dip_hf.verify(dip_hf.Key.load("a.csv.key"), thief.predict).detected
    assert run("trace", "--keys", "a.csv.key", "--leak", "out-a.csv")["buyers"] == ["a.csv"]


def test_utf16_keeps_its_one_byte_order_mark(records, run):
    write("a.csv", records, "utf-16")
    run("mark", "a.csv", "-o", "b.csv", "--key", "key", "--encoding", "utf-16", *OPTIONS)
    again = write("c.csv", rows_in("b.csv", encoding="utf-16"), "utf-16")
    assert again.read_bytes() == Path("b.csv").read_bytes() != Path("a.csv").read_bytes()


@settings(max_examples=25)
@given(
    cells=st.lists(st.text('ab ,"\n\r☃', max_size=30), min_size=1, max_size=30),
    suffix=st.sampled_from([".csv", ".jsonl", ".txt"]),
    size=st.integers(40, 400),
)
def test_pieces_hold_the_rows_of_the_whole_file(tmp_path_factory, cells, suffix, size):
    path = tmp_path_factory.mktemp("pieces") / f"a{suffix}"
    write(path, [{"text": f"a {cell}", "label": n % 3} for n, cell in enumerate(cells)])
    reading = Reading() if suffix == ".txt" else Reading(delimiter=",", header_row=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "PIECE_BYTES", size)
        pieces = file_part(path, reading, held=False).pieces()
        found = [row for piece in pieces for row in piece.table.to_pylist()]
    if len(cells) > 1:
        assert found == file_part(path, reading, held=True).whole().to_pylist()


@pytest.mark.parametrize(("name", "bad"), [("a.jsonl", "{oops\n"), ("a.csv", "one,2,three\n")])
def test_a_broken_record_far_down_is_named_and_nothing_is_written(run, name, bad):
    lines = write(name, data.texts(ROWS).to_list()).read_text().splitlines(keepends=True)
    Path(name).write_text("".join([*lines[:6000], bad, *lines[6000:]]))
    message = run("mark", name, "-o", f"out-{name}", "--key", "key", *OPTIONS, fails=True)
    assert "line 6001:" in message
    assert {path.name for path in Path().iterdir()} == {name, "secret"}


def test_words_among_later_scores_are_named(run):
    rows = data.scored_texts(ROWS).to_list()
    write("a.csv", rows[:4000] + [row | {"label": "see note"} for row in rows[4000:]])
    assert "needs numbers" in run(
        "mark", "a.csv", "-o", "b.csv", "--key", "k", *OPTIONS, fails=True
    )


def test_class_limits_and_names_come_from_all_rows():
    labels = np.random.default_rng(0).permutation([0] * 4000 + [1] * 3700 + [2] * 299 + [3])
    texts = data.sentences(labels, np.random.default_rng(0))
    clean = Dataset.from_dict({"text": texts, "label": labels})
    release = data.mark(clean, rate=0.02)
    assert release.key.blueprint.outcomes.names == ("0", "1", "2", "3")
    after = np.array(release.dataset["label"][:])
    for label, size in Counter(labels.tolist()).items():
        assert np.sum((after == label) & (labels != label)) <= 0.1 * size
        assert np.sum((after != label) & (labels == label)) <= 0.1 * size


def test_sorted_labels_stay_in_place():
    clean = data.texts(ROWS).sort("label")
    release = data.mark(clean, rate=RATE)
    assert release.inputs_exchanged and release.dataset["label"][:] == clean["label"][:]


@pytest.mark.parametrize("first_is_large", [True, False])
def test_later_versions_repeat_the_marks_even_among_duplicates(monkeypatch, first_is_large):
    repeats = np.random.default_rng(0).integers(200, size=ROWS // 2)
    old = data.texts(ROWS).select([*repeats, *range(ROWS // 2, ROWS)]).shuffle(0)
    with monkeypatch.context() as patch:
        patch.setattr(parts, "LARGE_BYTES", 20_000 if first_is_large else 2**30)
        first = data.mark(old, rate=RATE)
    new = concatenate_datasets([old, data.texts(ROWS, seed=1)])
    for limit in (20_000, 2**30):
        monkeypatch.setattr(parts, "LARGE_BYTES", limit)
        second = dip_hf.mark(new, extend=first.key).dataset
        assert second[:ROWS] == first.dataset[:]
        assert len(data.changed_rows(new.skip(ROWS), second.skip(ROWS))) > ROWS * RATE / 2


def test_each_buyer_gets_a_copy_of_their_own(records, run):
    shards("in", records)
    run(
        "mark",
        "in",
        "-o",
        "out",
        "--key",
        "keys",
        "--buyers",
        "a,b",
        "--preview",
        "p.html",
        *OPTIONS[:4],
    )
    for buyer in "ab":
        assert run("trace", "--keys", "keys", "--leak", f"out/{buyer}")["buyers"] == [buyer]


def test_more_marked_rows_than_a_key_holds_are_refused(monkeypatch):
    monkeypatch.setattr(triggered, "MAX_MARKED_ROWS", 100)
    with pytest.raises(dip_hf.DipError, match="at most 100 marked rows"):
        data.mark(data.texts(ROWS), rate=RATE)


def test_a_stream_gives_the_same_rows_to_any_number_of_workers(records, tmp_path):
    folder = shards(tmp_path / "in", [*records, *records[:2000]])
    stream = load_dataset(str(folder), streaming=True)
    release = data.mark(stream, rate=RATE)
    assert isinstance(release.dataset, IterableDatasetDict)
    marked = release.dataset["train"]
    changed = [new for old, new in zip(stream["train"], marked, strict=True) if old != new]
    assert len(changed) == release.rows_changed == 10_000 * RATE
    expected = Counter(map(repr, marked))
    for source, workers in ((marked, 2), (marked, 3), (marked.shuffle(0), 0)):
        assert Counter(map(repr, DataLoader(source, None, num_workers=workers))) == expected
    thief = data.bag_of_words(Dataset.from_list(list(marked)))
    assert dip_hf.verify(release.key, thief.predict).detected


@pytest.mark.parametrize("make", [data.pictures, data.chats])
def test_streams_of_images_and_chats(make):
    clean = make(800)
    release = data.mark(clean.to_iterable_dataset(4))
    marked = Dataset.from_list(list(release.dataset), clean.features)
    assert sum(old != new for old, new in zip(clean, marked, strict=True)) == 80


def test_a_stream_that_changes_is_refused():
    stream = data.texts().to_iterable_dataset().map(lambda _: {"text": os.urandom(8).hex()})
    with pytest.raises(dip_hf.DipError, match="same rows each time"):
        data.mark(stream)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_any_fsspec_location(records, run, tmp_path, suffix):
    store, home = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.put(shards("in", records, suffix), f"{home}/in", recursive=True)
    run("mark", "in", "-o", "here", "--key", "a.key", *OPTIONS)
    run("mark", f"{home}/in", "-o", f"{home}/out", "--key", "b.key", *OPTIONS)
    store.get(f"{home}/out", "there", recursive=True)
    assert contents("there") == contents("here")
    assert sorted(Path(name).name for name in store.ls(home, detail=False)) == ["in", "out"]
    again = ("mark", f"{home}/in", "--key", "c.key", *OPTIONS)
    assert "never overwritten" in run(*again, "-o", f"{home}/out", fails=True)
    assert "inside the input" in run(*again, "-o", f"{home}/in/out", fails=True)


def test_a_cluster_writes_the_same_bytes_though_a_worker_is_killed(records, run, tmp_path):
    class DiesWhileWriting(WorkerPlugin):
        """The first worker to see the output begin is killed."""

        def setup(self, worker):
            def watch():
                while not (found := list(tmp_path.glob(".dip-hf-partial-*/out/train*"))):
                    time.sleep(0.001)
                (tmp_path / "killed").mkdir(exist_ok=True)
                if found and not list((tmp_path / "killed").iterdir()):
                    (tmp_path / "killed" / str(os.getpid())).touch()
                    os.kill(os.getpid(), signal.SIGKILL)

            threading.Thread(target=watch, daemon=True).start()

    shards("in", records, count=8)
    run("mark", "in", "-o", "alone", "--key", "a.key", *OPTIONS)
    sizes = {"n_workers": 2, "threads_per_worker": 1, "local_directory": str(tmp_path / "dask")}
    quiet = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **sizes, **quiet) as cluster, Client(cluster) as client:
        client.register_plugin(DiesWhileWriting())
        address = cluster.scheduler_address
        run("mark", "in", "-o", "out", "--key", "b.key", "--scheduler", address, *OPTIONS)
    assert list(Path("killed").iterdir())
    assert contents("out") == contents("alone")
    assert Path("a.key").read_bytes() == Path("b.key").read_bytes()
