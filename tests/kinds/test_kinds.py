"""One suite for every kind of row. A new kind needs only an entry in tests/support/kinds.py."""

import re
from functools import cache
from pathlib import Path

import pytest
from datasets import Dataset, concatenate_datasets
from scipy.stats import binom

import dip_hf
from dip_hf import Key
from dip_hf.common.types import Needs
from dip_hf.kinds import KINDS
from dip_hf.kinds.text import Text
from tests.support import data
from tests.support.kinds import CASES

ROWS = 1500
every_kind = pytest.mark.parametrize("name", KINDS)


@cache
def marked(name):
    """The first rows of a dataset, their release, and the later rows."""
    whole = CASES[name].make(2 * ROWS)
    return whole.take(ROWS), data.mark(whole.take(ROWS)), whole.skip(ROWS)


@every_kind
def test_it_is_inferred_and_marked_within_the_rate(name):
    clean, release, _ = marked(name)
    assert release.key.settings.layout == name and release.dataset.features == clean.features
    assert 0.09 * ROWS <= len(data.changed_rows(clean, release.dataset)) <= 0.1 * ROWS


@every_kind
def test_a_thief_is_caught_with_the_saved_key_and_its_evidence_holds(name, tmp_path):
    _, release, _ = marked(name)
    release.key.save(tmp_path / "key")
    key = Key.load(tmp_path / "key")
    assert key == release.key
    report = dip_hf.verify(key, CASES[name].train(release.dataset))
    assert report.p_value <= 1e-6
    dip_hf.Evidence.of(key, report).save(tmp_path / "evidence")
    assert dip_hf.Evidence.load(tmp_path / "evidence").problems(key.commitment) == []


@every_kind
def test_a_later_version_keeps_the_earlier_rows(name):
    clean, release, later = marked(name)
    second = dip_hf.mark(concatenate_datasets([clean, later]), extend=release.key).dataset
    assert data.changed_rows(release.dataset, second.take(ROWS)) == []
    assert data.changed_rows(later, second.skip(ROWS))


@every_kind
def test_a_leak_is_traced_to_its_buyer_alone(name):
    clean, release, _ = marked(name)
    keys = {"acme": release.key, "globex": data.mark(clean, secret=data.secret(1)).key}
    assert dip_hf.trace(keys, leak=release.dataset.shuffle(0).take(1200)).buyers == ["acme"]
    assert dip_hf.trace(keys, leak=clean).buyers == []


@every_kind
def test_a_model_of_another_release_is_accused_no_more_often_than_stated(name):
    _, release, _ = marked(name)
    answers = CASES[name].train(release.dataset)(release.key.inputs(40))
    keys = (Key.draw(release.key.blueprint, data.secret(seed)) for seed in range(1, 201))
    alarms = sum(dip_hf.verify(key, lambda _: answers, queries=40).p_value <= 0.05 for key in keys)
    assert alarms <= binom.ppf(0.999, 200, 0.05)


def test_a_new_kind_is_one_class_and_one_entry(monkeypatch, tmp_path):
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
        data.mark(clean)
    for name, kind in {"headline": Headline, **KINDS}.items():
        monkeypatch.delitem(KINDS, name, raising=False)
        monkeypatch.setitem(KINDS, name, kind)
    release = data.mark(clean)
    release.key.save(tmp_path / "key")
    thief = data.bag_of_words(release.dataset.rename_columns({"title": "text", "desk": "label"}))
    assert dip_hf.verify(Key.load(tmp_path / "key"), thief.predict).detected


def test_no_other_folder_reads_the_name_of_a_kind():
    package = Path(dip_hf.__file__).parent
    files = [path for path in package.rglob("*.py") if path.parent.name not in ("kinds", "keys")]
    reading = re.compile(r"settings\.layout\b|\bKINDS\b|kind\.name\s*(==|!=|in |not in )")
    assert [path.name for path in files if reading.search(path.read_text("utf-8"))] == []
