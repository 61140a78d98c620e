"""A Dataset, a stream and a file, small or large, are marked alike."""

import inspect
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from datasets import Dataset

import dip_hf
from dip_hf.data import parts, sampling
from dip_hf.data.opening import as_source, open_source
from dip_hf.marking.modes import mark_source
from dip_hf.marking.options import Options
from tests.support import data

OPTIONS = Options(selection="random", rate=0.05, secret=data.secret(0))


def set_limits(monkeypatch, large):
    monkeypatch.setattr(parts, "LARGE_BYTES", 20_000 if large else 2**27)
    monkeypatch.setattr(parts, "PIECE_BYTES", 30_000)
    monkeypatch.setattr(sampling, "ENOUGH_ROWS", 1000)


def sources(dataset, folder):
    dataset.to_csv(folder / "a.csv")
    dataset.to_json(folder / "a.jsonl")
    dataset.to_json(folder / "a.json", lines=False, batch_size=len(dataset))
    dataset.to_parquet(folder / "a.parquet")
    return [*map(as_source, (dataset, dataset.to_iterable_dataset(3), *sorted(folder.iterdir())))]


@pytest.mark.parametrize("large", [False, True])
def test_every_source_gives_the_same_key_and_rows(monkeypatch, tmp_path, large):
    set_limits(monkeypatch, large)
    (tmp_path / "in").mkdir()
    results = []
    for number, source in enumerate(
        sources(Dataset.from_dict(data.texts(6000)[:]), tmp_path / "in")
    ):
        assert source.is_large == large
        marked = mark_source(source, OPTIONS)
        name = getattr(source.parts[0], "path", Path("folder")).name
        source.write(marked.edits, output := tmp_path / f"{number}-{name}")
        results.append((marked.key, open_source(output).table.to_pylist()))
    assert len(results) == 6 and all(each == results[0] for each in results)


def test_marking_leaves_no_state_in_the_source(monkeypatch, tmp_path):
    set_limits(monkeypatch, large=True)
    data.texts(6000).to_csv(tmp_path / "a.csv")
    source = open_source(tmp_path / "a.csv")
    first = mark_source(source, OPTIONS)
    source.write(first.edits, tmp_path / "before.csv")
    mark_source(source, Options(selection="random", rate=0.05))
    source.write(first.edits, tmp_path / "after.csv")
    assert (tmp_path / "before.csv").read_bytes() == (tmp_path / "after.csv").read_bytes()
    assert mark_source(source, OPTIONS).key == first.key


@pytest.mark.parametrize("large", [False, True])
def test_long_rows_with_many_classes_have_one_task_at_any_size(monkeypatch, large):
    set_limits(monkeypatch, large)
    source = data.texts(4000, classes=20)
    rows = {"text": [f"{text} " * 8 for text in source["text"]]}
    rows["label"] = [f"class {label}" for label in source["label"]]
    assert data.mark(Dataset.from_dict(rows)).key.settings.task == "classification"


@pytest.mark.parametrize("large", [False, True])
def test_runs_of_labels_that_start_late_are_seen_at_any_size(monkeypatch, large):
    set_limits(monkeypatch, large)
    rng = np.random.default_rng(0)
    labels = np.concatenate([rng.integers(4, size=500), rng.integers(4, size=750).repeat(10)])
    clean = Dataset.from_dict({"text": data.sentences(labels, rng), "label": labels})
    assert data.mark(clean, rate=0.02).dataset["label"][:] == labels.tolist()


def test_the_options_are_the_keywords_of_mark():
    names = [each.name for each in fields(Options)]
    assert list(inspect.signature(dip_hf.mark).parameters) == ["dataset", *names]
    assert all(f"{name}: " in dip_hf.mark.__doc__ for name in names)
