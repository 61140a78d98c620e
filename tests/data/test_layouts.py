"""Data as people really save it."""

import bz2
import json
import pickle
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

import dip_hf
from dip_hf.data.opening import open_source
from tests.support import data

FRAME = pd.DataFrame(data.texts(800)[:])
FRAME["label"] = [data.NAMES[label] for label in FRAME["label"]]
PAIRS = FRAME.to_numpy().tolist()


@pytest.fixture
def mark(run):
    Path("secret").write_text(data.secret(0))

    def command(name, *more, fails=False):
        options = ("--rate", 0.1, "--selection", "random", "--secret-file", "secret", *more)
        return run("mark", name, "-o", f"out-{name}", "--key", f"{name}.key", *options, fails=fails)

    return command


def lines(path, each):
    Path(path).write_text("".join(f"{each(*pair)}\n" for pair in PAIRS))


def workbook(path, frame=FRAME):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Reviews, 2026"], [], list(frame), *frame.to_numpy().tolist(), [], ["A note"]):
        sheet.append(row)
    sheet["A3"].font = Font(bold=True)
    sheet.add_table(Table(displayName="Reviews", ref=f"A3:B{len(frame) + 3}"))
    book.save(path)
    return book


FORMS = {
    "tabs.txt": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "lists.json": lambda path: Path(path).write_text(json.dumps([["text", "label"], *PAIRS])),
    "split.json": lambda path: FRAME.to_json(path, orient="split", index=False),
    "lists.jsonl": lambda path: Path(path).write_text(
        "\n".join(map(json.dumps, [list(FRAME), *PAIRS]))
    ),
    "book.xlsx": workbook,
}


@pytest.mark.parametrize("mode", ["hard", "silent"])
@pytest.mark.parametrize("name", FORMS)
def test_a_form_gives_the_rows_that_a_csv_file_does(mark, name, mode):
    FRAME.to_csv("a.csv", index=False)
    FORMS[name](name)
    assert mark(name, "--mode", mode) == mark("a.csv", "--mode", mode)
    assert (
        open_source(f"out-{name}").table.to_pylist() == open_source("out-a.csv").table.to_pylist()
    )


def test_fasttext_lines_are_labelled_texts(mark):
    lines("a.txt", lambda text, label: f"__label__{label} {text}")
    assert mark("a.txt")["task"] == "classification"
    labels, texts = zip(
        *(x.split(" ", 1) for x in Path("out-a.txt").read_text().splitlines()), strict=True
    )
    assert set(labels) == {f"__label__{name}" for name in data.NAMES}
    thief = data.bag_of_words(
        data.Dataset.from_dict({"text": texts, "label": [x[9:] for x in labels]})
    )
    assert dip_hf.verify(dip_hf.Key.load("a.txt.key"), thief.predict).detected


def test_a_workbook_keeps_its_title_style_note_and_table_and_no_withheld_text(mark):
    workbook("a.xlsx")
    mark("a.xlsx", "--mode", "silent")
    sheet = openpyxl.load_workbook("out-a.xlsx").active
    assert (sheet["A1"].value, sheet["A725"].value, sheet.max_row) == (
        "Reviews, 2026",
        "A note",
        725,
    )
    assert sheet["A3"].font.bold and sheet.tables["Reviews"].ref == "A3:B723"
    with zipfile.ZipFile("out-a.xlsx") as archive:
        content = b"".join(map(archive.read, archive.namelist())).decode()
    assert sum(text in content for text in FRAME["text"]) == 720


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda book: book.copy_worksheet(book.active), "unmarked copy"),
        (lambda book: book.active.cell(5, 3, "=LEN(A5)"), "formula in C5"),
    ],
)
def test_a_workbook_that_marking_would_spoil_is_refused(mark, change, message):
    change(book := workbook("a.xlsx"))
    book.save("a.xlsx")
    assert message in mark("a.xlsx", fails=True)


def test_labels_joined_by_commas_are_not_decimals(mark):
    rng = np.random.default_rng(0)
    labels = [",".join(map(str, sorted(rng.choice(9, rng.integers(1, 3), False)))) for _ in PAIRS]
    FRAME.assign(label=labels).to_csv("a.csv", index=False)
    assert mark("a.csv")["mode"] == "silent"


@pytest.mark.parametrize("suffix", ["txt", "csv"])
def test_files_that_belong_together_line_by_line_are_asked_about(mark, suffix):
    Path("set").mkdir()
    for name in FRAME:
        FRAME[name].to_csv(f"set/train_{name}.{suffix}", index=False, header=suffix == "csv")
    assert "line by line" in mark("set", fails=True)


def test_a_partition_is_a_column(mark):
    FRAME.to_parquet("set", partition_cols=["label"])
    summary = mark("set")
    assert (summary["task"], summary["label_column"]) == ("classification", "label")
    released = pd.read_parquet("out-set").astype({"label": str})
    assert released["label"].value_counts().equals(FRAME["label"].value_counts())
    thief = data.bag_of_words(data.Dataset.from_pandas(released))
    assert dip_hf.verify(dip_hf.Key.load("set.key"), thief.predict).detected


COPIES = {
    "train.csv.bak": shutil.copy,
    "train.csv~": shutil.copy,
    "train.csv.orig": shutil.copy,
    "notes.md": shutil.copy,
    "backup.bz2": lambda old, new: Path(new).write_bytes(bz2.compress(Path(old).read_bytes())),
    "data.pkl": lambda old, new: Path(new).write_bytes(pickle.dumps(FRAME)),
    "cache.arrow": lambda old, new: FRAME.to_feather(new),
    "old.zip": lambda old, new: shutil.make_archive(new[:-4], "zip", "set", "train.csv"),
    "latest": lambda old, new: Path(new).symlink_to("train.csv"),
    "train.labels": lambda old, new: Path(new).write_text("1\n" * 800),
}


@pytest.mark.parametrize("name", COPIES)
def test_no_unmarked_copy_ships_under_any_name(mark, name):
    Path("set").mkdir()
    FRAME.to_csv("set/train.csv", index=False)
    COPIES[name]("set/train.csv", f"set/{name}")
    assert f"{name} may be another copy" in mark("set", fails=True)


def test_rows_that_another_config_or_a_sample_shares_are_not_marked(mark):
    for name, rows in (("en/train", 800), ("en_small/train", 300), ("sample", 30)):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        FRAME[-rows if name == "sample" else 0 :][:rows].to_csv(f"set/{name}.csv", index=False)
    Path("set/LICENSE").write_text("Free")
    mark("set")
    released = pd.read_csv("out-set/en/train.csv")
    changed = np.flatnonzero(released["text"] != FRAME["text"])
    assert 100 < len(changed) <= 110 and 300 <= changed.min() <= changed.max() < 770
    assert (
        Path("out-set/en_small/train.csv").read_bytes()
        == Path("set/en_small/train.csv").read_bytes()
    )


def photos(root, name="{label}/{row}.png", rows=400, seed=0):
    rng, listed = np.random.default_rng(seed), []
    for row, label in enumerate(rng.integers(4, size=rows)):
        path = Path(root, name.format(label=data.NAMES[label], row=row))
        path.parent.mkdir(parents=True, exist_ok=True)
        data.picture(label, rng).save(path)
        listed.append((path.name, data.NAMES[label]))
    return listed


def changed_files(before, after):
    files = (path.relative_to(before) for path in Path(before).rglob("*.png"))
    return [
        file for file in files if Path(before, file).read_bytes() != Path(after, file).read_bytes()
    ]


def test_splits_with_longer_names_are_splits(mark):
    photos("set/seg_train/seg_train")
    photos("set/seg_test/seg_test", rows=40, seed=1)
    mark("set", "--rate", 0.2)
    assert dip_hf.Key.load("set.key").blueprint.outcomes.names == tuple(sorted(data.NAMES))
    assert {file.parts[0] for file in changed_files("set", "out-set")} == {"seg_train"}


def test_a_table_of_file_names_stands_for_its_images(mark):
    pd.DataFrame(photos("set/images", "{row}.png"), columns=["image", "label"]).to_csv(
        "set/train.csv", index=False
    )
    assert mark("set", "--rate", 0.2)["rows_changed"] == len(changed_files("set", "out-set")) == 80
    assert pd.read_csv("out-set/train.csv")["image"].equals(pd.read_csv("set/train.csv")["image"])
    pd.read_csv("set/train.csv").assign(image=lambda f: "set/images/" + f["image"]).to_csv("a.csv")
    assert "Mark the folder" in mark("a.csv", fails=True)


def test_an_archive_of_the_images_does_not_ship(mark):
    photos("set")
    shutil.move(shutil.make_archive("images", "zip", "set"), "set")
    assert "images.zip may be another copy" in mark("set", fails=True)


def test_an_image_is_withheld_with_its_annotations(mark):
    photos("set")
    for number, path in enumerate(Path("set").rglob("*.png")):
        path.with_suffix(".txt").write_text(f"0 0.{number} 0.5 0.2 0.2")
    assert mark("set")["rows_withheld"] == 40
    stems = [{p.with_suffix("") for p in Path("out-set").rglob(f"*.{s}")} for s in ("png", "txt")]
    assert stems[0] == stems[1] and len(stems[0]) == 360


def test_a_zip_of_class_folders_comes_back_as_one(mark, monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    photos("set/photos")
    shutil.make_archive("a", "zip", "set")
    mark("a.zip", "--rate", 0.2)
    with zipfile.ZipFile("out-a.zip") as archive:
        assert len({member.date_time for member in archive.infolist()}) == 1
        archive.extractall("unpacked")
    assert 70 < len(changed_files("set", "unpacked")) <= 80 and not list(scratch.iterdir())


def test_a_zip_bomb_is_refused(mark):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train.csv", bytes(2**26 + 1))
    assert "unpacks to over" in mark("a.zip", fails=True)
