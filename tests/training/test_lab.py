"""Every method runs once at toy size. The positive controls are in benchmarks/robustness.py."""

import json
import math
from pathlib import Path

import pytest
from PIL import Image
from transformers import BertForMaskedLM

from dip_hf.files import Loaded
from dip_hf.lab import summary
from dip_hf.lab.attacks import mm_bd, neural_cleanse, onion, paraphrase
from dip_hf.lab.catalog import ATTACKS, COMBINED, SWEEPS, WATERMARKS
from dip_hf.lab.runner import Cell, Lab, controls, matrix
from dip_hf.marking.options import Options
from dip_hf.training.supervised import Supervised
from tests.support import data, models

RATE = 0.2
CELLS = [Cell(name, rate=RATE) for name in WATERMARKS]
CELLS += [Cell(attack=name, rate=RATE) for name in (*ATTACKS, *COMBINED)]
KINDS = ("image classification", "text classification", "text generation")


@pytest.fixture(scope="module")
def labs(tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("lab"), Options(selection="random")
    language = {"model": models.saved("gpt2", folder), "epochs": 1, "max_length": 32}
    settings = [
        (data.pictures(), {"epochs": 2}),
        (data.texts(800), {}),
        (data.corpus(300), language),
    ]
    return {
        kind: Lab(Loaded(dataset), options, folder, **training)
        for kind, (dataset, training) in zip(KINDS, settings, strict=True)
    }


@pytest.fixture(scope="module")
def filler(tmp_path_factory):
    """A masked language model."""
    folder, (classifier, tokenizer) = tmp_path_factory.mktemp("filler"), models.build("bert")
    tokenizer.mask_token = "<|im_end|>"
    for part in (BertForMaskedLM(classifier.config), tokenizer):
        part.save_pretrained(folder)
    return str(folder)


def cases():
    for cell in CELLS:
        kinds = [kind for kind in KINDS if cell.suits(kind)]
        for kind in kinds[:2] if cell.watermark != "dvbw" else kinds:
            yield pytest.param(cell, kind, id=f"{cell.watermark}-{cell.attack}-{kind}")


@pytest.mark.parametrize(("cell", "kind"), [*cases()])
def test_a_method_runs(cell, kind, labs, filler, monkeypatch):
    monkeypatch.setattr(neural_cleanse, "STEPS", 5)
    monkeypatch.setattr(mm_bd, "STEPS", 5)
    monkeypatch.setattr(onion, "MODEL", labs["text generation"].bench.run.model)
    monkeypatch.setattr(paraphrase, "MODEL", filler)
    (result,) = labs[kind].run([cell])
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


@pytest.mark.parametrize("sweep", SWEEPS)
def test_a_sweep_varies_its_setting(sweep):
    cells = matrix(["hard"], ["plain"], [0.01], [0, 1], sweep)
    assert len(cells) == 2 * len(SWEEPS[sweep])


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
