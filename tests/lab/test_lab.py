"""Every method runs once at toy size. test_attacks.py checks what each attack does."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dip_hf.lab import summary
from dip_hf.lab.catalog import ATTACKS, COMBINED, SWEEPS, WATERMARKS
from dip_hf.lab.runner import Cell, controls, matrix
from dip_hf.training.supervised import Supervised
from tests.support import data

RATE = 0.2
CELLS = [Cell(name, rate=RATE) for name in WATERMARKS]
CELLS += [Cell(attack=name, rate=RATE) for name in (*ATTACKS, *COMBINED)]
JOBS = ("image classification", "text classification", "text generation")


def cases():
    for cell in CELLS:
        jobs = [job for job in JOBS if cell.suits(job)]
        for job in jobs if cell.watermark in ("dvbw", "silent") else jobs[:2]:
            yield pytest.param(cell, job, id=f"{cell.watermark}-{cell.attack}-{job}")


@pytest.mark.parametrize(("cell", "job"), [*cases()])
def test_a_method_runs(cell, job, labs, toy_sized):
    (result,) = labs[job].run([cell])
    p_value = result["p_value"] or result["published p"]
    assert 0 <= p_value <= 1 and 0 <= result["wsr"] <= 1
    assert all(map(math.isfinite, result["utility"].values()))
    assert cell.watermark != "unmarked" or p_value > 0.001
    assert cell.attack in summary.tables([result])


def test_every_attack_of_the_paper_has_a_control():
    ordinary = {name for name, entry in ATTACKS.items() if entry.control is None}
    assert all(
        ATTACKS[name].place.split(":")[0].endswith(("ordinary", "cleaning")) for name in ordinary
    )
    assert {cell.control_of for cell in controls([], ["asset+cbd", "prune:0.5"], 0)} == {
        "asset",
        "cbd",
        "prune",
    }


@pytest.mark.parametrize("name", sorted(set(WATERMARKS) - {"unmarked", "silent", "relabel"}))
def test_a_watermark_changes_the_rows_or_the_model(name, labs):
    cell = Cell(name, rate=RATE)
    lab = labs[next(filter(cell.suits, JOBS))]
    release, clean = lab.marked(cell), lab.bench.clean
    if release.model is not None:
        theirs = (
            lab.bench.learner.predict(m, release.queries)
            for m in (release.model, lab.bench.surrogate())
        )
        assert not np.allclose(*theirs, atol=0.1)
        return
    marked = release.examples[release.examples.marked]
    known = {repr(np.asarray(each).tolist()) for each in clean.inputs}
    changed = sum(repr(np.asarray(each).tolist()) not in known for each in marked.inputs)
    assert changed >= 0.9 * len(marked) > 0


def test_silent_marks_withhold_or_relabel_their_share(labs):
    lab = labs["text classification"]
    withheld, relabelled = (lab.marked(Cell(name, rate=0.05)) for name in ("silent", "relabel"))
    known = dict(zip(lab.bench.clean.inputs, lab.bench.clean.labels, strict=True))
    drawn = np.array(withheld.key.inputs())[np.flatnonzero(withheld.key.drawn)]
    assert len(drawn) == 40 and set(drawn).isdisjoint(withheld.examples.inputs)
    rows = zip(relabelled.examples.inputs, relabelled.examples.labels, strict=True)
    assert 30 <= sum(known.get(text, label) != label for text, label in rows) <= 40


@pytest.mark.parametrize("sweep", SWEEPS)
def test_a_sweep_varies_its_setting(sweep):
    cells = matrix(["hard"], ["plain"], [0.01], [0], sweep)
    assert len({repr((cell.rate, cell.settings)) for cell in cells}) == len(SWEEPS[sweep]) > 1


def test_the_queries_sweep_scores_that_many_answers(labs):
    cells = matrix(["hard"], ["plain"], [RATE], [0], "queries")
    results = list(labs["text classification"].run(cells))
    fewer = [result["p_value"] for result in results[:-1]]
    assert fewer == list(results[-1]["p_by_queries"].values()) and len(set(fewer)) > 1


def test_the_command_writes_its_files_and_resumes_without_training(run, monkeypatch):
    data.texts().to_csv("a.csv")
    command = ["lab", "run", "a.csv", "-o", "out", "--selection", "random", "--rates", 0.1]
    command += ["--watermarks", "hard,dvbw", "--epochs", 12, "--seeds", "0,1"]
    first = run(*command, "--attacks", "plain,jpeg")
    assert first["left_out"] == 4 and first["results"] == json.loads(
        Path("out/results.json").read_text()
    )
    ours, single = (r["p_value"] for r in first["results"][:2])
    assert ours < 1e-6 and single >= 0.25
    assert (
        Image.open("out/matrix.png").width
        and "| hard | plain |" in Path("out/results.md").read_text()
    )

    monkeypatch.setattr(Supervised, "fit", None)
    again = run(*command, "--attacks", "plain,prune:0.1")["results"]
    assert again[0] == first["results"][0] and again[1]["attack"] == "prune:0.1"


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--attacks", "scam", "no attack 'scam'"),
        ("--attacks", "prune:much", "does not take"),
        ("--watermarks", "mine", "no watermark"),
        ("--rates", "2", "rate must be"),
        ("--attacks", "jpeg", "None of these"),
    ],
)
def test_a_wrong_name_is_refused_before_any_training(run, option, value, message):
    data.texts().to_csv("a.csv")
    assert message in run("lab", "run", "a.csv", "-o", "out", option, value, fails=True)
    assert not list(Path().glob("out/models/*"))


def test_the_list_names_every_method(run):
    listed = run("lab", "list")
    assert set(listed["attacks"]) == {*ATTACKS, "asset+cbd"} and "taggants" in listed["watermarks"]
