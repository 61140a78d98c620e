"""Every recipe runs from end to end on a tiny model."""

import json
import math
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from datasets import Dataset

from tests.support import data, models

RECIPES = Path(__file__).parents[2] / "recipes"


def parquet(make):
    def write(folder):
        make(400).to_parquet(folder / "train.parquet")

    return write


def dolly(rows):
    texts = [text[:40] for text in data.texts(rows)["text"]]
    return Dataset.from_dict({"instruction": texts, "context": [""] * rows, "response": texts})


def pairs(rows):
    scored = data.scored_texts(2 * rows).rename_column("text", "sentence1")
    return scored.add_column("sentence2", data.texts(2 * rows, seed=1)["text"][:])


def tiny_imagenet(folder):
    rng, notes = np.random.default_rng(0), []
    (folder / "val/images").mkdir(parents=True)
    (folder / "wnids.txt").write_text("n0\nn1\nn2\nn3\n")
    for row in range(240):
        (home := folder / f"train/n{row % 4}/images").mkdir(parents=True, exist_ok=True)
        data.picture(row % 4, rng).save(home / f"n{row % 4}_{row}.JPEG")
    for row in range(20):
        data.picture(row % 4, rng).save(folder / f"val/images/val_{row}.JPEG")
        notes.append(f"val_{row}.JPEG\tn{row % 4}\t0\t0\t9\t9\n")
    (folder / "val/val_annotations.txt").write_text("".join(notes))


def appa_real(folder):
    rng = np.random.default_rng(0)
    for split, rows in (("train", 300), ("valid", 20)):
        (folder / split).mkdir()
        lines = ["file_name,num_ratings,apparent_age_avg,apparent_age_std,real_age"]
        for row, age in enumerate(rng.integers(1, 90, rows)):
            data.picture(age // 23, rng).save(folder / split / f"{row:06}.jpg_face.jpg")
            lines.append(f"{row:06}.jpg,36,{age + 0.5},1.0,{age}")
        (folder / f"gt_avg_{split}.csv").write_text("\n".join(lines))


CASES = [
    ("gpt2_wikitext_hard", parquet(data.corpus), "gpt2", ""),
    ("gpt2_corpus", parquet(data.corpus), "gpt2", "--mode soft --rate 0.4 --trigger word --twin 1"),
    ("chat_lora_dolly", parquet(dolly), "llama", "--max-length 96"),
    ("transformer_text", parquet(pairs), "bert", ""),
    ("lstm_text", parquet(data.texts), "lstm", "--mode soft --rate 0.4 --trigger style"),
    ("t5_lora_text", parquet(data.texts), "t5", ""),
    ("llama_lora_text", parquet(data.texts), "llama", ""),
    ("cnn_mnist", parquet(data.pictures), "cnn", "--trigger warp"),
    ("resnet20_cifar10", parquet(data.pictures), "resnet20", "--trigger blend"),
    ("pretrained_vision", parquet(data.pictures), "vit", ""),
    ("vgg19_tiny_imagenet", tiny_imagenet, "vgg19", "--image-size 8 --twin 0"),
    ("vgg19_age_regression", appa_real, "vgg19", "--image-size 8 --twin 0"),
]


def arguments(folder, write, model, more):
    (folder / "data").mkdir()
    write(folder / "data")
    if model in ("gpt2", "llama", "bert", "t5", "vit", "resnet"):
        model = models.saved(model, folder)
    small = f"--epochs 1 --rate 0.25 --selection random --threads 1 --batch-size 32 {more}".split()
    return ["--dataset", str(folder / "data"), "--model", model, "--output", str(folder), *small]


def results_in(folder):
    (path,) = folder.glob("*.json")
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    ("recipe", "write", "model", "more"), CASES, ids=[case[0] for case in CASES]
)
def test_a_recipe_runs(recipe, write, model, more, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [recipe, *arguments(tmp_path, write, model, more)])
    runpy.run_path(str(RECIPES / f"{recipe}.py"))
    results = results_in(tmp_path)
    for audit in (results["thief"], results["innocent"]):
        assert 0 < audit["p_value"] <= 1 and audit["published"]
        assert all(map(math.isfinite, audit["utility"].values()))
    assert results["innocent"]["verdict"] != "detected"
    assert results["release"]["rows_changed"] > 0


def cifar100(rows):
    pictures = data.pictures(rows).rename_columns({"image": "img", "label": "fine_label"})
    return pictures.add_column("coarse_label", [label // 2 for label in pictures["fine_label"]])


EXTRACTIONS = [
    ("extract_cnn_mnist", parquet(data.pictures), "cnn", "--ood {}/data"),
    ("extract_resnet50", parquet(cifar100), "resnet", "--image-size 16"),
    ("extract_resnet50", tiny_imagenet, "resnet", "--image-size 16"),
    ("extract_bert", parquet(data.texts), "bert", ""),
]


@pytest.mark.parametrize(("recipe", "write", "model", "more"), EXTRACTIONS)
def test_an_extraction_recipe_runs(recipe, write, model, more, tmp_path, monkeypatch):
    options = arguments(tmp_path, write, model, more.format(tmp_path))
    monkeypatch.setattr(sys, "argv", [recipe, *options])
    runpy.run_path(str(RECIPES / f"{recipe}.py"))
    results = {result["watermark"]: result for result in results_in(tmp_path)}
    assert list(results) == ["protected", "unshared", "unmarked", "hard"]
    assert all(0 < result["source p"] <= 1 for result in results.values())
    assert results["unmarked"]["p_value"] > 0.001


def test_no_recipe_is_left_out():
    recipes = {path.stem for path in RECIPES.glob("*.py")} - {"results_table", "stand_in_data"}
    assert recipes == {case[0] for case in CASES + EXTRACTIONS}


def test_two_cpu_processes_train_one_model_that_is_detected(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = ["--config_file", RECIPES / "two_cpus.yaml", "--main_process_port", str(port)]
    options = arguments(tmp_path, parquet(data.pictures), "cnn", "--epochs 25 --batch-size 16")
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        *launch,
        RECIPES / "cnn_mnist.py",
    ]
    subprocess.run([*command, *options], check=True, timeout=600)
    results = results_in(tmp_path)
    assert results["processes"] == 2 and results["thief"]["verdict"] == "detected"
    assert results["innocent"]["verdict"] == "no evidence"
