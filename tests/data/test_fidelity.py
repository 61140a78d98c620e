"""A release opens in whatever opened its input."""

import datetime
import errno
import json
import os
from pathlib import Path

import deltalake
import fsspec
import httpx
import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from moto.server import ThreadedMotoServer
from PIL import JpegImagePlugin

from dip_hf import DipError
from dip_hf.data import files, parts
from dip_hf.data.edits import Changes
from dip_hf.data.formats.reading import Reading
from dip_hf.data.opening import open_source
from dip_hf.data.parts import Excerpt
from dip_hf.marking.triggered import mark as triggered
from dip_hf.media import images
from dip_hf.media.text import loosely, plainly
from tests.support import data

MARK = ("--key", "key", "--rate", 0.05)


@pytest.fixture(scope="module")
def table():
    return pa.table(data.texts()[:]).append_column("id", pa.array(range(1500)))


@pytest.mark.parametrize("mode", ["hard", "silent"])
@pytest.mark.parametrize("year", [2020, 9999])
def test_parquet_keeps_its_physical_form(run, table, mode, year):
    table = table.append_column("at", pa.array([datetime.datetime(year, 1, 2, 3, 4, 5, 6)] * 1500))
    settings = {"use_deprecated_int96_timestamps": True, "write_page_index": True}
    settings |= {"bloom_filter_options": {"id": True}, "sorting_columns": [pq.SortingColumn(2)]}
    with pq.ParquetWriter("in.parquet", table.schema, store_schema=False, **settings) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.version": "4.0.0"})
    run("mark", "in.parquet", "-o", "out.parquet", *MARK, "--mode", mode)
    old, new = map(pq.read_metadata, ("in.parquet", "out.parquet"))
    assert (new.schema, new.metadata) == (old.schema, old.metadata)
    group = new.row_group(0)
    assert group.sorting_columns == (pq.SortingColumn(2),)
    assert group.column(2).bloom_filter_offset and group.column(0).has_offset_index
    times = pq.read_table("out.parquet", coerce_int96_timestamp_unit="us")["at"]
    assert times.unique().to_pylist() == table["at"].unique().to_pylist()


def test_an_order_that_marks_break_is_no_longer_stated(run, table):
    pq.write_table(table.sort_by("text"), "in.parquet", sorting_columns=[pq.SortingColumn(0)])
    run("mark", "in.parquet", "-o", "out.parquet", *MARK, "--mode", "hard")
    assert not pq.read_metadata("out.parquet").row_group(0).sorting_columns


def test_the_summary_of_a_folder_is_written_anew(run, table):
    pq.write_to_dataset(
        table, "in", metadata_collector=(found := []), max_rows_per_file=500, row_group_size=500
    )
    pq.write_metadata(table.schema, "in/_metadata", metadata_collector=found)
    lost = run("mark", "in", "-o", "out", *MARK, "--mode", "silent")["rows_withheld"]
    assert pyarrow.dataset.parquet_dataset("out/_metadata").to_table().num_rows == 1500 - lost


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_delta_table_ships_without_its_earlier_versions(run, table, checkpoint):
    deltalake.write_deltalake("in", table)
    deltalake.write_deltalake("in", table[:1000], mode="overwrite")
    if checkpoint:
        deltalake.DeltaTable("in").create_checkpoint()
    deltalake.write_deltalake("in", table[1000:], mode="append")
    lost = run("mark", "in", "-o", "out", *MARK, "--mode", "silent")["rows_withheld"]
    assert deltalake.DeltaTable("out").to_pyarrow_table().num_rows == 1500 - lost
    assert sum(pq.read_metadata(f).num_rows for f in Path("out").rglob("*.parquet")) == 1500 - lost


@pytest.fixture
def s3(monkeypatch):
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    settings = {"endpoint_url": url, "key": "test", "secret": "test", "skip_instance_cache": True}
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setitem(fsspec.config.conf, "s3", settings)
    httpx.put(f"{url}/bucket").raise_for_status()
    yield fsspec.filesystem("s3")
    server.stop()


def test_s3_gets_no_new_bucket_and_moves_the_release_itself(run, table, s3, monkeypatch):
    Path("in").mkdir()
    pq.write_table(table, "in/train.parquet")
    assert "There is no s3://bukcet" in run(
        "mark", "in", "-o", "s3://bukcet/out", *MARK, fails=True
    )
    calls, call = [], type(s3)._call_s3
    monkeypatch.setattr(
        type(s3), "_call_s3", lambda s, m, *a, **k: calls.append(m) or call(s, m, *a, **k)
    )
    run("mark", "in", "-o", "s3://bucket/out", *MARK)
    assert "get_object" not in calls and s3.ls("") == ["bucket"]
    assert s3.find("bucket") == ["bucket/out/train.parquet"]
    assert run("trace", "--keys", "key", "--leak", "s3://bucket/out")["buyers"]


@given(
    texts=st.lists(st.text(max_size=30), min_size=3, max_size=30),
    indent=st.sampled_from([None, 2]),
    size=st.integers(20, 300),
    draw=st.data(),
)
def test_a_json_list_is_read_and_cut_in_blocks(tmp_path_factory, texts, indent, size, draw):
    records, folder = (
        [{"text": f"{t}]", "n": [n]} for n, t in enumerate(texts)],
        tmp_path_factory.mktemp("list"),
    )
    (path := folder / "in.json").write_text(json.dumps(records, indent=indent) + "\n")
    withheld = sorted(draw.draw(st.sets(st.integers(0, len(texts) - 1), max_size=len(texts) - 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "PIECE_BYTES", size)
        pieces = list((part := files.file_part(path, Reading(), False)).pieces())
        content = parts.joined([each.excerpt(np.arange(len(each.table))) for each in pieces])
        assert not part.must_be_held() and part.table_of(content).to_pylist() == records
        excerpt = Excerpt(content, *[np.arange(len(texts))] * 2)
        part.write(Changes(withheld=np.array(withheld, int)), excerpt, folder / "out.json")
    kept = [each for n, each in enumerate(records) if n not in withheld]
    assert json.loads((folder / "out.json").read_text()) == kept


@pytest.mark.parametrize("ending", ["", ",", "] x", ' {"text": "a"}]'])
def test_a_large_json_list_that_is_broken_is_refused(run, monkeypatch, ending):
    monkeypatch.setattr(parts, "LARGE_BYTES", 20_000)
    monkeypatch.setattr(parts, "PIECE_BYTES", 30_000)
    Path("in.json").write_text(json.dumps(data.texts().to_list())[:-1] + ending)
    assert "in.json, line 1" in run("mark", "in.json", "-o", "out.json", *MARK, fails=True)


@given(st.lists(st.none() | st.text(), max_size=20))
def test_loose_texts_are_those_of_single_rows(texts):
    def alone(text):
        lower = pa.compute.utf8_lower(text or "").as_py()
        return "".join(
            c for c in lower if c not in " \t\n\r\v\f" and not ("!" <= c <= "~" and not c.isalnum())
        ).encode()

    assert list(loosely(pa.chunked_array([texts], pa.string()))) == list(map(alone, texts))


@given(st.lists(st.none() | st.text(" \t\n.aÄB鸟", max_size=8), max_size=8))
def test_a_column_is_spaced_as_its_texts_would_be(texts):
    alone = [" ".join((text or "").lower().split()).encode() for text in texts]
    assert list(plainly(pa.chunked_array([texts], pa.string()))) == alone


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_too_many_rows_are_refused_before_they_are_read(run, table, monkeypatch, suffix):
    getattr(data.Dataset(table), "to_parquet" if suffix == "parquet" else "to_json")(f"in.{suffix}")
    monkeypatch.setattr(parts, "LARGE_BYTES", 20_000)
    monkeypatch.setattr(parts, "PIECE_BYTES", 10_000)
    monkeypatch.setattr(triggered, "MAX_MARKED_ROWS", 20)
    monkeypatch.delattr("dip_hf.data.source.Source.sample")
    assert "at most 20 marked" in run("mark", f"in.{suffix}", "-o", "out", *MARK, fails=True)


def test_a_phones_jpeg_is_not_decoded_but_a_cut_one_is(monkeypatch):
    whole = data.encoded(
        data.picture(0, np.random.default_rng(0), (64, 64)), "JPEG", comment=b"\xff\xd9"
    )
    with pytest.raises(DipError, match="not a readable image"):
        images.check_image(whole[:-300], "It")
    monkeypatch.delattr("PIL.ImageFile.ImageFile.load")
    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load", None, raising=False)
    images.check_image(whole + b"Samsung trailer", "It")


def test_links_and_pipes_are_named(run, table):
    Path("in").mkdir()
    pq.write_table(table, "in/train.parquet")
    Path("loop").symlink_to("loop")
    os.mkfifo("pipe.csv")
    for name in ("loop", "pipe.csv"):
        assert "pipe, a device or a broken link" in run(
            "mark", name, "-o", "out", *MARK, fails=True
        )
        Path(name).rename(moved := Path("in", name))
        assert str(moved) in run("mark", "in", "-o", "out", *MARK, fails=True)
        moved.unlink()


def test_no_room_and_no_right_to_write_leave_nothing(run, table, monkeypatch):
    pq.write_table(table, "in.parquet")
    arguments = ("mark", "in.parquet", "-o", "out.parquet", *MARK)
    if Path("/proc/self").exists():
        assert "Cannot write" in run(*arguments, "--preview", "/proc/preview.html", fails=True)

    def full(*_):
        raise OSError(errno.EFBIG, "File too large")

    monkeypatch.setattr(files.Files, "write", full)
    assert "no room for out.parquet" in run(*arguments, fails=True)
    assert [path.name for path in Path().iterdir()] == ["in.parquet"]
    assert open_source("in.parquet").table == table
