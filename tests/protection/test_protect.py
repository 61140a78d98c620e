import numpy as np
import pytest
import torch
from datasets import ClassLabel
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from torch import nn

import dip_hf
from dip_hf.keys.blueprint import CONTROL
from tests.support import data, models

# As in real text, triggers can be made of words that are uncommon in the task.
TASK = data.texts(3000).map(
    lambda row, n: {"text": f"{row['text']} rare{n % 300}"}, with_indices=True, keep_in_memory=True
)
WORDS = CountVectorizer(binary=True).fit(TASK["text"])
QUICK = {"secret": data.secret(0), "rate": 0.1}


def bags(texts):
    return torch.tensor(WORDS.transform(texts).toarray(), dtype=torch.float32)


def word_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(len(WORDS.vocabulary_), 32), nn.ReLU(), nn.Linear(32, 4))


def distilled(suspect):
    """A copy that shares no code with the package, and sees only clean task inputs."""
    chances, inputs = suspect(TASK["text"][:]), WORDS.transform(TASK["text"])
    rows, classes = np.indices(chances.shape).reshape(2, -1)
    copy = LogisticRegression(max_iter=300).fit(inputs[rows], classes, chances.ravel())
    return lambda texts: copy.predict(WORDS.transform(texts))


@pytest.mark.parametrize("sharing", [True, False])
def test_a_copy_inherits_the_mark_through_shared_features(sharing):
    model = word_model()
    before = model[0].weight.clone()
    protected = dip_hf.protect(model, TASK, prepare=bags, sharing=sharing, epochs=20, **QUICK)
    assert torch.equal(model[0].weight, before)
    assert dip_hf.verify(protected.key, protected.suspect).p_value < 1e-6
    copy = distilled(protected.suspect)
    assert np.mean(copy(TASK["text"][:]) == TASK["label"][:]) > 0.9
    report = dip_hf.verify(protected.key, copy)
    assert report.p_value < 1e-6 if sharing else not report.detected
    if sharing:
        other = dip_hf.protect(model, TASK, prepare=bags, epochs=1, rate=0.1, secret=data.secret(1))
        assert not dip_hf.verify(other.key, copy).detected


def test_images_with_a_source_class_and_a_decision_layer():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(768, 64), nn.ReLU(), nn.Linear(64, 4))
    options = {"source_class": "sports", "decision_size": 24, "epochs": 30, "marks": 8}
    protected = dip_hf.protect(model, data.pictures(), secret=data.secret(0), rate=0.25, **options)
    assert protected.model[-1][0].out_features == 24
    assert {q.group for q in protected.key.blueprint.queries if q.mark != CONTROL} == {1}
    assert dip_hf.verify(protected.key, protected.suspect).detected


@pytest.mark.parametrize("kind", ["bert", "vit"])
def test_a_transformers_model_is_saved_and_verified_as_usual(kind, tmp_path):
    rng = np.random.default_rng(1)
    dataset = data.texts(600) if kind == "bert" else data.pictures(600)
    others = [data.picture(n % 4, rng).resize((2, 2)).rotate(90 * n) for n in range(40)]
    ood = data.texts(40, seed=1)["text"] if kind == "bert" else others
    protected = dip_hf.protect(models.saved(kind, tmp_path), dataset, ood=ood, epochs=1, **QUICK)
    for part in protected.suspect:
        part.save_pretrained(tmp_path / "out")
    saved, live = (dip_hf.verify(protected.key, s) for s in (tmp_path / "out", protected.suspect))
    assert saved.p_value == live.p_value and saved.failed == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs `prepare`"),
        ({"prepare": bags, "source_class": "cats"}, "source_class must be"),
        ({"prepare": bags, "mode": "soft"}, "does not take mode"),
        ({"prepare": bags, "ood": ["a"] * 40, "trigger": "word"}, "no other"),
        ({"prepare": bags, "decision_size": 0}, "decision_size"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(dip_hf.DipError, match=message):
        dip_hf.protect(word_model(), TASK, **QUICK | options)


def test_a_model_with_other_classes_is_refused():
    with pytest.raises(dip_hf.DipError, match="4 outputs"):
        dip_hf.protect(word_model(), data.texts(classes=3), prepare=bags, **QUICK)
    reordered = data.texts().cast_column("label", ClassLabel(names=data.NAMES[::-1]))
    with pytest.raises(dip_hf.DipError, match="orders its classes"):
        dip_hf.protect(models.build("bert"), reordered, **QUICK)
