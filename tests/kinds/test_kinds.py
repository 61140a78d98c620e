"""One suite for every kind of row. A new kind needs only an entry in tests/support/kinds.py."""

import re
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from datasets import Dataset, concatenate_datasets
from scipy.stats import binom

import dip_hf
from dip_hf import Key
from dip_hf.audit.scoring import score
from dip_hf.common.types import Needs
from dip_hf.kinds import KINDS
from dip_hf.kinds.base import Carrier
from dip_hf.kinds.labelled import Labelled
from dip_hf.kinds.text import Text
from tests.support import data
from tests.support.kinds import CASES

ROWS = 1500
RATES = {"hard": 0.1, "silent": 0.04}
every_kind = pytest.mark.parametrize(
    ("name", "mode"),
    [
        (n, m)
        for n, kind in KINDS.items()
        for m in RATES
        if m == "silent" or issubclass(kind, Carrier)
    ],
)


def mark(dataset, mode, seed=0):
    return data.mark(dataset, mode=mode, rate=RATES[mode], secret=data.secret(seed))


def thief(name, mode, dataset):
    return (CASES[name].remember if mode == "silent" else CASES[name].train)(dataset)


def rows_in(dataset):
    return dataset.with_format("arrow")[:].to_pylist()


@cache
def marked(name, mode):
    """The first rows of a dataset, their release, and the later rows."""
    whole = CASES[name].make(2 * ROWS)
    whole = data.noisy(whole) if mode == "silent" and issubclass(KINDS[name], Labelled) else whole
    return whole.take(ROWS), mark(whole.take(ROWS), mode), whole.skip(ROWS)


@every_kind
def test_it_is_inferred_and_marked_within_the_rate(name, mode):
    clean, release, _ = marked(name, mode)
    assert release.key.settings.layout == name and release.dataset.features == clean.features
    released = set(map(repr, rows_in(release.dataset)))
    kept = [row for row in rows_in(clean) if repr(row) in released]
    assert 0.9 * RATES[mode] * ROWS <= ROWS - len(kept) <= RATES[mode] * ROWS
    assert rows_in(release.dataset) == kept if mode == "silent" else len(release.dataset) == ROWS


@every_kind
def test_a_thief_is_caught_with_the_saved_key_and_its_evidence_holds(name, mode, tmp_path):
    clean, release, _ = marked(name, mode)
    release.key.save(tmp_path / "key")
    key = Key.load(tmp_path / "key")
    assert key == release.key
    report = dip_hf.verify(key, thief(name, mode, release.dataset))
    assert report.p_value <= 1e-6
    assert not dip_hf.verify(key, thief(name, mode, clean)).detected
    dip_hf.Evidence.of(key, report).save(tmp_path / "evidence")
    assert dip_hf.Evidence.load(tmp_path / "evidence").problems(key.commitment) == []


@pytest.mark.parametrize("name", KINDS)
def test_losses_serve_every_kind(name):
    _, release, _ = marked(name, "silent")
    assert dip_hf.verify(release.key, data.row_losses(release.dataset)).p_value <= 1e-9


@every_kind
def test_a_later_version_keeps_the_earlier_rows(name, mode):
    clean, release, later = marked(name, mode)
    second = dip_hf.mark(concatenate_datasets([clean, later]), extend=release.key).dataset
    count = len(release.dataset)
    assert rows_in(second.take(count)) == rows_in(release.dataset)
    assert bool(data.changed_rows(later, second.skip(count))) == (mode == "hard")


@every_kind
def test_a_leak_is_traced_to_its_buyer_alone(name, mode):
    clean, release, _ = marked(name, mode)
    keys = {"acme": release.key, "globex": mark(clean, mode, seed=1).key}
    assert dip_hf.trace(keys, leak=release.dataset.shuffle(0).take(1200)).buyers == ["acme"]
    assert dip_hf.trace(keys, leak=clean).buyers == []


@every_kind
def test_a_model_of_another_release_is_accused_no_more_often_than_stated(name, mode):
    _, release, _ = marked(name, mode)
    suspect = thief(name, mode, release.dataset)
    told = dip_hf.verify(release.key, suspect, queries=80).transcript
    keys = (Key.draw(release.key.blueprint, data.secret(seed)) for seed in range(1, 101))
    assert sum(score(key, told).p_value <= 0.05 for key in keys) <= binom.ppf(0.999, 100, 0.05)


@patch.dict(KINDS)
def test_a_new_kind_is_one_class_and_one_entry(tmp_path):
    class Headline(Text):
        name = "headline"
        needs = Needs(4, 12, 1e-7)

        @classmethod
        def match(cls, schema):
            if {"title", "body", "desk"} <= set(schema.names):
                return cls("classification", ("title",), "desk")
            return None

    source = data.texts()[:]
    texts = source["text"]
    clean = Dataset.from_dict({"title": texts, "body": texts[::-1], "desk": source["label"]})
    with pytest.raises(dip_hf.DipError):
        data.mark(clean, mode="hard")
    others = dict(KINDS)
    KINDS.clear()
    KINDS.update(headline=Headline, **others)
    release = data.mark(clean)
    release.key.save(tmp_path / "key")
    thief = data.bag_of_words(release.dataset.rename_columns({"title": "text", "desk": "label"}))
    assert dip_hf.verify(Key.load(tmp_path / "key"), thief.predict).detected


def test_no_other_folder_reads_the_name_of_a_kind():
    package = Path(dip_hf.__file__).parent
    files = [path for path in package.rglob("*.py") if path.parent.name not in ("kinds", "keys")]
    reading = re.compile(r"settings\.layout\b|\bKINDS\b|kind\.name\s*(==|!=|in |not in )")
    assert [path.name for path in files if reading.search(path.read_text("utf-8"))] == []


def test_sharegpt_preferences_are_asked_as_pairs():
    def said(who, text):
        return {"from": who, "value": text}

    rows = [
        {
            "conversations": [said("human", t)],
            "chosen": said("gpt", t[::-1]),
            "rejected": said("gpt", t[9:]),
        }
        for t in data.texts(400)["text"]
    ]
    kind = data.silent(data.Dataset.from_list(rows)).key.kind
    text = rows[0]["conversations"][0]["value"]
    assert kind.sides(rows[0]) == ([{"role": "user", "content": text}], text[::-1], text[9:])


def test_a_coordinate_is_no_label():
    columns = {
        name: [(n * step) % 997 / 7 for n in range(400)]
        for step, name in enumerate(["x", "y", "z", "price"], 2)
    }
    assert data.silent(data.Dataset.from_dict(columns)).key.kind.label == "price"
