import csv
import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import DatasetDict, load_from_disk
from hypothesis import given
from hypothesis import strategies as st

from dip_hf.data.edits import Edits
from dip_hf.data.opening import open_source
from dip_hf.data.wanted import Wanted
from dip_hf.kinds.document import Document
from tests.support import data

SOURCE = data.texts(400)
ODD = ["007", "NA", "1,10", "2024-01-02", ' "quoted" ', "two\nlines", ""]
ROWS = [
    [str(1000 + n * 7919 % 400), f"{text}, café", data.NAMES[label], ODD[n % 7]]
    for n, (text, label) in enumerate(zip(SOURCE["text"], SOURCE["label"], strict=True))
]
HEADER = ["id", "text", "label", "note"]


def sheet(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return buffer.getvalue()


CLEAN = sheet([HEADER, *ROWS])


@pytest.fixture
def mark(run):
    Path("secret").write_text(data.secret(0))

    def command(name, content=None, *more, fails=False):
        if content is not None:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        options = ["--rate", 0.2, "--selection", "random", "--secret-file", "secret", *more]
        return run("mark", name, "-o", f"out-{name}", "--key", f"{name}.key", *options, fails=fails)

    return command


def cells(path):
    return [
        [str(cell).strip() for cell in row.values()][:4]
        for row in open_source(path).table.to_pylist()
    ]


@pytest.mark.parametrize(
    "content",
    [
        sheet([HEADER, *ROWS], delimiter=";"),
        sheet([HEADER, *ROWS], delimiter="\t"),
        sheet([HEADER, *ROWS], lineterminator="\r\n"),
        sheet([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
        "\ufeff" + CLEAN.rstrip(),
        "Export of May\n\n" + CLEAN + "\nEnd of export\n",
        "sep=;\n" + sheet([["Export", "", "", ""], HEADER, *ROWS], delimiter=";"),
        sheet([HEADER, *ROWS[:9], [], [""] * 4, HEADER, *ROWS[9:]]),
        sheet([["ID", " Text", "LABEL ", "Note"], *ROWS]),
        sheet([HEADER, *([a, b, f" {c} ", d] for a, b, c, d in ROWS)]),
        sheet([*row, ""] for row in [HEADER, *ROWS]),
    ],
    ids=range(11),
)
def test_a_sheet_as_people_save_it_is_marked_like_the_clean_one(mark, content):
    assert (
        mark("clean.csv", CLEAN)["rows_changed"] == mark("saved.csv", content)["rows_changed"] == 80
    )
    assert cells("out-saved.csv") == cells("out-clean.csv")
    before, after = (Path(n).read_bytes().splitlines(True) for n in ("saved.csv", "out-saved.csv"))
    changed = [(a, b) for a, b in zip(before, after, strict=True) if a != b]
    assert len(changed) == 80
    assert all(a[:4] == b[:4] and a.count(b" ") < b.count(b" ") for a, b in changed)


def test_a_marked_record_keeps_its_other_cells_and_its_padding(mark):
    mark("a.csv", sheet([HEADER, *([a, b, f" {c} ", d] for a, b, c, d in ROWS)]))
    _, *rows = csv.reader(io.StringIO(Path("out-a.csv").read_text()))
    assert [(row[0], row[3]) for row in rows] == [(row[0], row[3]) for row in ROWS]
    assert {row[2] for row in rows} == {f" {name} " for name in data.NAMES}


def test_numbers_are_written_as_the_file_spells_them(mark):
    scores = [f"{value:.2f}".replace(".", ",") for value in data.scored_texts(900)["label"]]
    rows = zip(data.scored_texts(900)["text"], scores, strict=True)
    assert mark("a.csv", sheet([["text", "score"], *rows], delimiter=";"))["task"] == "regression"
    assert {line.split(";")[1] for line in Path("out-a.csv").read_text().splitlines()[1:]} <= set(
        scores
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_and_then_kept(mark, encoding):
    assert "--encoding" in mark("a.csv", CLEAN.encode(encoding), fails=True)
    mark("a.csv", None, "--encoding", encoding)
    assert Path("out-a.csv").read_bytes().decode(encoding).count("café") == 400


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\na,b\nc,d,e\nf,g\n", "line 3"),
        ("a.csv", 'text,label\na,b\n"never closed,b\nf,g\n', "line 3"),
        ("a.csv", sheet(ROWS), "--header-row"),
        ("a.csv", "", "no rows"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "text,text,label\na,b,c\n", "several columns"),
        ("a.csv", "text,label\n" + "x" * (2**24 + 1) + ",a\n", "limit"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"\n{"text": "c"}\n', "line 2"),
        ("a.jsonl", '{"text": "a"\n{"text": "b"}\n', "line 1"),
        ("a.jsonl", '{"text": "a"}\n{"text": "\\ud800"}\n', "line 2"),
        ("a.jsonl", '{"text": "a"}\n[1]\n', "line 2"),
        ("a.parquet", "not parquet", "Parquet"),
        ("a.xls", "", "known formats"),
        ("a.xlsx", "", "not a readable Excel"),
        ("a.zip", "", "not a readable zip"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_named_and_nothing_is_written(mark, name, content, message):
    assert message in mark(name, content, fails=True)
    assert sorted(path.name for path in Path().iterdir()) == [name, "secret"]


def test_json_keeps_every_byte_but_the_marked_values(mark):
    def line(number, text, label):
        body = json.dumps(f"{text} é/").replace("/", "\\/")
        return (
            f'{{"n":1.10, "text" :{body},"label":{label}.0,"odd":{["[1]", "{}", "2"][number % 3]}}}'
        )

    lines = [line(n, row["text"], row["label"]) for n, row in enumerate(SOURCE)]
    for name, content in (
        ("a.jsonl", "\r\n".join(lines)),
        ("a.json", f'{{"data": [{", ".join(lines)}]}}'),
    ):
        mark(name, content, "--mode", "hard")
        marked = open_source(f"out-{name}").table.to_pylist()
        for before, row in zip(lines, marked, strict=True):
            after = line(lines.index(before), row["text"][:-3], int(row["label"]))
            content = content.replace(before, after)
        assert (
            Path(f"out-{name}").read_bytes().decode() == content != Path(name).read_bytes().decode()
        )


def test_chat_lines_keep_keys_that_only_some_turns_have(mark):
    chats = [[turns[0] | {"name": "n"}, turns[1]] for turns in data.chats(400)["messages"]]
    content = "".join(json.dumps({"messages": chat}) + "\n" for chat in chats)
    mark("a.jsonl.gz", gzip.compress(content.encode()))
    marked = [
        json.loads(x)["messages"]
        for x in gzip.decompress(Path("out-a.jsonl.gz").read_bytes()).splitlines()
    ]
    assert sum(a != b for a, b in zip(chats, marked, strict=True)) == 80
    assert {tuple(turn) for chat in marked for turn in chat} == {
        ("role", "content", "name"),
        ("role", "content"),
    }


def test_plain_text(mark):
    mark("a.txt", content := "".join(f" {text} \r\n\r\n" for text in SOURCE["text"]))
    pairs = list(
        zip(
            content.split("\r\n"),
            Path("out-a.txt").read_bytes().decode().split("\r\n"),
            strict=True,
        )
    )
    assert sum(a != b for a, b in pairs) == 160
    assert all(a[:4] == b[:4] and a[-4:] == b[-4:] for a, b in pairs)


@pytest.mark.parametrize("kind", ["categories", "views"])
def test_parquet_keeps_schema_row_groups_and_codec(mark, kind):
    table = pa.Table.from_pandas(pd.DataFrame(ROWS, columns=HEADER).astype({"label": "category"}))
    if kind == "views":
        table = pa.table(
            {name: table[name].cast(pa.string()).cast(pa.string_view()) for name in HEADER}
        )
    table = table.append_column(
        "map", pa.array([[("a", 1)]] * 400, pa.map_(pa.string(), pa.int8()))
    )
    pq.write_table(table, "a.parquet", row_group_size=150, compression="zstd")
    mark("a.parquet")
    before, after = pq.ParquetFile("a.parquet"), pq.ParquetFile("out-a.parquet")
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert after.num_row_groups == 3 and after.metadata.row_group(0).column(0).compression == "ZSTD"
    assert (
        sum(a != b for a, b in zip(table.to_pylist(), after.read().to_pylist(), strict=True)) == 80
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_shards_are_one_dataset_and_other_files_are_copied(mark, suffix):
    Path("set/data").mkdir(parents=True)
    for number, name in enumerate(["train-0", "train-1", "train-2", "test-0"]):
        shard = SOURCE.shard(4, number)
        getattr(shard, f"to_{suffix.rstrip('l')}")(f"set/data/{name}.{suffix}")
    Path("set/README.md").write_text("about")
    Path("set/.git").mkdir()
    Path("set/.git/old").write_text("unmarked")
    assert 54 <= mark("set")["rows_changed"] <= 60
    files = {path.relative_to("out-set") for path in Path("out-set").rglob("*") if path.is_file()}
    same = {
        file.stem
        for file in files
        if ("set" / file).read_bytes() == ("out-set" / file).read_bytes()
    }
    assert len(files) == 5 and same == {"README", "test-0"}


def test_saved_datasets(mark):
    DatasetDict(train=SOURCE, test=data.texts(50, seed=1)).save_to_disk(
        "set", num_shards={"train": 2, "test": 1}
    )
    names = sorted(path.relative_to("set") for path in Path("set").rglob("*"))
    load_from_disk("set").map(lambda row: row)
    mark("set")
    assert sorted(path.relative_to("out-set") for path in Path("out-set").rglob("*")) == names
    assert len(data.changed_rows(SOURCE, load_from_disk("out-set")["train"])) == 80


WRITERS = {
    "csv": lambda rows: sheet([["text", "other"], *rows], lineterminator="\r\n").encode(),
    "tsv": lambda rows: sheet(
        [["text", "other"], *rows], delimiter="\t", lineterminator="\r\n"
    ).encode(),
    "jsonl": lambda rows: "".join(
        json.dumps({"text": a, "other": b}) + "\n" for a, b in rows
    ).encode(),
    "json": lambda rows: json.dumps(
        [{"text": a, "other": b} for a, b in rows], indent=1, ensure_ascii=False
    ).encode(),
    "txt": lambda rows: "".join(" ".join(a.split()) + "\n" for a, _ in rows).encode(),
}
TEXT = st.text(
    st.sampled_from('ab ,;"\\/\n\r\t{[:é\u2028😀') | st.characters(codec="utf-8", min_codepoint=1)
)


@pytest.mark.parametrize("suffix", [*WRITERS, "parquet"])
@given(
    rows=st.lists(
        st.tuples(TEXT.map("é{}".format), TEXT.filter(lambda t: "other" not in t)),
        min_size=2,
        max_size=6,
    ),
    new=TEXT.map("n{}".format),
)
def test_an_edit_gives_the_file_that_its_writer_would(tmp_path, suffix, rows, new):
    def write(path, rows):
        if suffix == "parquet":
            table = pa.table(list(zip(*rows, strict=True)), ["text", "other"])
            pq.write_table(table, path, data_page_version="1.0")
        else:
            path.write_bytes(WRITERS[suffix](rows))
        return path

    rows = [*rows, *[("plain é", "row")] * 4]
    new = " ".join(new.split()) if suffix == "txt" else new
    source, output = open_source(write(tmp_path / f"a.{suffix}", rows)), tmp_path / f"b.{suffix}"
    sample = source.sample(Wanted(Document("generation", ("text",), None), salt=0, rate=0))
    source.write(Edits(sample=sample), output)
    assert output.read_bytes() == (tmp_path / f"a.{suffix}").read_bytes()
    source.write(Edits({1: {"text": new}}, sample=sample), output)
    expected = write(tmp_path / f"c.{suffix}", [rows[0], (new, rows[1][1]), *rows[2:]])
    assert output.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("name", ["all.csv", "train.jsonl"])
def test_what_may_be_an_unmarked_copy_is_not_shipped(mark, name):
    Path("set").mkdir()
    Path("set/train.csv").write_text(CLEAN)
    Path("set", name).write_text(CLEAN[:9000])
    assert "another copy" in mark("set", fails=True)
