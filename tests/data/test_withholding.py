"""A silent release is its input less some rows, byte for byte."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset, load_dataset, load_from_disk
from hypothesis import given
from hypothesis import strategies as st

import dip_hf
from dip_hf.data import parts, sampling
from dip_hf.data.edits import Edits
from dip_hf.data.opening import open_source
from dip_hf.data.wanted import Wanted
from dip_hf.kinds.document import Document
from tests.support import data

CLEAN = Dataset.from_dict(data.noisy(data.texts(3000))[:])
OPTIONS = ("--key", "key", "--mode", "silent", "--rate", 0.04)


def sheet(texts, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(
        [["text", "n"], *([t, "é"] for t in texts)]
    )
    return out.getvalue()


def records(texts):
    return [{"text": text} for text in texts]


WRITERS = {
    "a.csv": sheet,
    "titled.csv": lambda texts: f"\ufeffTitle\r\n\r\n{sheet(texts, delimiter=';')}\r\nA note\r\n",
    "a.jsonl": lambda texts: "".join(json.dumps(row) + "\r\n" for row in records(texts)),
    "open.jsonl": lambda texts: "\n".join(map(json.dumps, records(texts))),
    "a.json": lambda texts: json.dumps(records(texts)),
    "wrapped.json": lambda texts: json.dumps({"data": records(texts), "v": 1}, indent=2) + "\n",
    "a.txt": lambda texts: "".join(" ".join(text.split()) + "\r\n" for text in texts),
    "open.txt": lambda texts: "\n".join(" ".join(text.split()) for text in texts),
}


@pytest.mark.parametrize("name", WRITERS)
@given(
    rows=st.lists(st.tuples(st.text('ab ,"\n☃', max_size=9), st.booleans()), max_size=8),
    at=st.integers(0, 8),
)
def test_the_file_is_what_its_writer_makes_of_the_other_rows(tmp_path, name, rows, at):
    rows = [*rows[:at], *[("plain", False)] * 4, *rows[at:]]
    texts, path = [f"row {n} {text}." for n, (text, _) in enumerate(rows)], tmp_path / name
    path.write_bytes(WRITERS[name](texts).encode())
    source, withheld = open_source(path), np.flatnonzero([gone for _, gone in rows])
    sample = source.sample(Wanted(Document("generation", ("text",), None), salt=0, rate=0))
    source.write(Edits({}, withheld, sample=sample), tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == WRITERS[name](
        np.delete(texts, withheld).tolist()
    ).encode()


@pytest.mark.parametrize("large", [False, True])
def test_every_source_withholds_the_same_rows(monkeypatch, run, tmp_path, large):
    if large:
        monkeypatch.setattr(parts, "LARGE_BYTES", 20_000)
        monkeypatch.setattr(parts, "PIECE_BYTES", 30_000)
        monkeypatch.setattr(sampling, "SILENT_ROWS", 2000)
    release = data.silent(CLEAN)
    assert 0 < release.rows_withheld <= 120 and release.edits.sample.is_whole != large
    assert dip_hf.verify(release.key, data.nearest_text(release.dataset)).p_value < 1e-9
    stream = data.silent(CLEAN.to_iterable_dataset(3))
    assert list(stream.dataset) == release.dataset.to_list() and stream.key == release.key
    assert sorted(map(repr, stream.dataset.shuffle(0))) == sorted(map(repr, release.dataset))

    Path("secret").write_text(data.secret(0))
    for suffix, method in (("csv", "to_csv"), ("jsonl", "to_json"), ("parquet", "to_parquet")):
        getattr(CLEAN, method)(f"a.{suffix}")
        getattr(release.dataset, method)(f"expected.{suffix}")
        run("mark", f"a.{suffix}", "-o", f"b.{suffix}", *OPTIONS, "--secret-file", "secret")
        if suffix == "parquet":
            assert pq.read_table("b.parquet").equals(pq.read_table("expected.parquet"), True)
        else:
            assert Path(f"b.{suffix}").read_bytes() == Path(f"expected.{suffix}").read_bytes()
        assert run("trace", "--keys", "key", "--leak", f"b.{suffix}")["buyers"] == ["key"]
        run("mark", f"a.{suffix}", "-o", f"again.{suffix}", "--extend", "key")
        assert Path(f"again.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
        Path("key").unlink()


def test_a_row_group_that_is_left_empty_is_dropped(tmp_path):
    pq.write_table(pa.table({"text": ["a b", "c d", "e f"]}), tmp_path / "a.parquet", 1)
    source = open_source(tmp_path / "a.parquet")
    sample = source.sample(Wanted(Document("generation", ("text",), None), salt=0, rate=0))
    source.write(Edits({}, np.array([1]), sample=sample), tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet")["text"].to_pylist() == ["a b", "e f"]


def test_a_folder_with_a_card_still_loads(run, tmp_path):
    Path("set/data").mkdir(parents=True)
    for number in range(2):
        CLEAN.shard(2, number).to_parquet(f"set/data/train-{number}.parquet")
    data.texts(3000, seed=1).cast(CLEAN.features).to_parquet("set/data/test-0.parquet")
    splits = "".join(
        f"  - name: {s}\n    num_bytes: 1\n    num_examples: 3000\n" for s in ("train", "test")
    )
    Path("set/README.md").write_text(
        f"---\ndataset_info:\n  splits:\n{splits}---\nAbout 3000 rows.\n"
    )
    run("mark", "set", "-o", "out", *OPTIONS)
    loaded = load_dataset("out", cache_dir=str(tmp_path / "cache"))
    assert loaded.num_rows == {"train": 2880, "test": 3000}


def test_a_saved_dataset_holds_no_withheld_row(run):
    CLEAN.save_to_disk("set")
    run("mark", "set", "-o", "out", *OPTIONS)
    withheld = set(CLEAN["text"]) - set(load_from_disk("out")["text"])
    saved = b"".join(path.read_bytes() for path in Path("out").iterdir())
    assert len(withheld) == 120 and not [text for text in withheld if text.encode() in saved]


@pytest.mark.parametrize("listed", [False, True])
def test_an_image_folder_loses_files_and_their_lines(run, listed):
    rng, lines = np.random.default_rng(0), ["file_name,label\n"]
    for row, label in enumerate(rng.integers(4, size=500)):
        name = f"{row}.png" if listed else f"{data.NAMES[label]}/{row}.png"
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        data.picture(label, rng).save(Path("photos", name))
        lines.append(f"{name},{label}\n")
    if listed:
        Path("photos/metadata.csv").write_text("".join(lines))
    run("mark", "photos", "-o", "out", *OPTIONS, "--preview", "preview.html")
    shipped = {path.relative_to("out").as_posix() for path in Path("out").rglob("*.png")}
    assert len(shipped) == 480 and Path("preview.html").read_text().count("<img") == 20
    assert all(Path("out", n).read_bytes() == Path("photos", n).read_bytes() for n in shipped)
    if listed:
        kept = [lines[0], *(line for line in lines if line.split(",")[0] in shipped)]
        assert Path("out/metadata.csv").read_text() == "".join(kept)
    assert "photos" not in Path("key").read_text()
    assert run("trace", "--keys", "key", "--leak", "out")["buyers"] == ["key"]
