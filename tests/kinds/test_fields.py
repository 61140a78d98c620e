"""Inputs and labels inside records and lists are named with dots."""

import json
from pathlib import Path

import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

import dip_hf
from tests.support import data

NAMES = {"input_column": "data.text", "label_column": "notes.0.choice"}
FLAGS = ("--input-column", "data.text", "--label-column", "notes.0.choice")


def nested(flat):
    """Every fiftieth row has no note yet."""
    rows = [
        {"data": {"text": row["text"]}, "notes": [{"choice": row["label"]}][: n % 50]}
        for n, row in enumerate(flat)
    ]
    choice = ClassLabel(names=flat.features["label"].names)
    features = {"data": {"text": Value("string")}, "notes": List({"choice": choice})}
    return Dataset.from_list(rows, Features(features))


def memoriser(rows):
    known = {row["data"]["text"]: row["notes"][0]["choice"] for row in rows if row["notes"]}
    return lambda texts: [known.get(text, 0) for text in texts]


@pytest.fixture(scope="module")
def clean():
    return nested(data.texts(3000))


@pytest.mark.parametrize("streamed", [False, True])
def test_nested_rows_are_audited_from_labels(clean, streamed):
    release = dip_hf.mark(clean.to_iterable_dataset() if streamed else clean, **NAMES)
    shipped = list(release.dataset)
    assert "nested field" in release.reason and release.key.settings.task == "classification"
    assert len(shipped) == 2970 and all(row.keys() == {"data", "notes"} for row in shipped)
    assert dip_hf.verify(release.key, memoriser(shipped)).p_value < 1e-6
    assert not dip_hf.verify(release.key, memoriser(clean)).detected
    assert dip_hf.mark(clean, extend=release.key).dataset.to_list() == shipped


def test_a_nested_file_keeps_its_lines_and_is_traced(clean, run):
    clean.to_json("a.jsonl")
    run("mark", "a.jsonl", "-o", "b.jsonl", "--key", "key", *FLAGS)
    old, new = (Path(name).read_text().splitlines() for name in ("a.jsonl", "b.jsonl"))
    assert len(new) == 2970 and set(new) < set(old)
    assert all(json.loads(line)["notes"] for line in set(old) - set(new))
    assert run("trace", "--keys", "key", "--leak", "b.jsonl")["buyers"] == ["key"]


def test_a_nested_input_in_another_split_is_in_no_pool(clean):
    release = dip_hf.mark(DatasetDict(train=clean, test=clean.take(1500)), **NAMES)
    assert not set(release.key.inputs()) & {row["data"]["text"] for row in clean.take(1500)}


@pytest.mark.parametrize("edit", [{"mode": "hard"}, {"relabel": True}])
def test_a_nested_field_is_never_edited(clean, edit):
    with pytest.raises(dip_hf.DipError, match="is a nested field"):
        dip_hf.mark(clean, **NAMES, **edit)


def test_a_field_that_is_not_there_is_named(clean):
    with pytest.raises(dip_hf.DipError, match=r"no column 'data\.body'"):
        dip_hf.mark(clean, input_column="data.body")
