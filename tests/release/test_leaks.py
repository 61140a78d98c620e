"""A leaked file names its buyer after it was changed, and no other buyer."""

from functools import cache

import numpy as np
import pytest
from datasets import Dataset, Image
from scipy.stats import binom

import dip_hf
from dip_hf.triggers import OodTexts
from tests.support import data

CHANGES = {
    "case and spaces": lambda rows: rows.map(lambda r: {"text": f" {r['text'].upper()}  "}),
    "class names": lambda rows: Dataset.from_dict(
        {"text": rows["text"][:], "label": [data.NAMES[n] for n in rows["label"]]}
    ),
    "other labels": lambda rows: rows.map(lambda r: {"label": 0}),
    "no labels": lambda rows: rows.remove_columns("label"),
}


@cache
def copies_of(mode, make=data.texts):
    return dip_hf.mark_copies(
        make(1500), ["acme", "globex"], mode=mode, rate=0.1, selection="random"
    )


def traced(copies, leak):
    return dip_hf.trace({name: copy.key for name, copy in copies.items()}, leak=leak).buyers


@pytest.mark.parametrize("mode", ["hard", "silent"])
@pytest.mark.parametrize("change", CHANGES)
def test_changed_text(change, mode):
    copies = copies_of(mode)
    assert traced(copies, CHANGES[change](copies["acme"].dataset.shuffle(0).take(1000))) == ["acme"]


def test_a_renamed_column_among_others():
    copies = copies_of("hard")
    texts = copies["globex"].dataset["text"][:]
    assert traced(
        copies, Dataset.from_dict({"note": texts[0] * np.ones(1500, object), "body": texts})
    ) == ["globex"]


@pytest.mark.parametrize("mode", ["hard", "silent"])
def test_images_that_were_saved_again_without_labels(mode, tmp_path):
    def smooth(rows):
        pictures = data.pictures(rows)
        larger = [each.resize((48, 48)) for each in pictures["image"]]
        return Dataset.from_dict({"image": larger, "label": pictures["label"][:]}).cast_column(
            "image", Image()
        )

    copies = dip_hf.mark_copies(
        smooth(600), ["acme", "globex"], mode=mode, rate=0.2, selection="random"
    )
    for number, picture in enumerate(copies["acme"].dataset["image"]):
        picture.save(tmp_path / f"{number}.jpg", quality=90)
    assert traced(copies, tmp_path) == ["acme"]


@pytest.mark.parametrize(
    "options", [{"mode": "silent"}, {"clean_label": True, "rate": 0.25, "selection": "random"}]
)
def test_innocent_buyers_over_500_traces(options):
    passages = [
        f"Passage {n} tells of {n + 1} ships that sailed to harbour {n * 7}" for n in range(40)
    ]
    more = {"trigger": OodTexts(passages)} if "rate" in options else {"rate": 0.1}
    names = [f"b{n}" for n in range(51)]
    copies = dip_hf.mark_copies(data.texts(600, classes=2), names, alpha=0.05, **options | more)
    keys = {name: copy.key for name, copy in copies.items()}
    found = []
    for guilty in names[:10]:
        trace = dip_hf.trace(keys, leak=copies[guilty].dataset)
        assert trace.leads[0].buyer == guilty and trace.leads[0].verdict == "detected"
        found += [lead.p_value for lead in trace.leads[1:]]
    # Each p-value was multiplied by the number of buyers.
    for level in (0.5, 0.05):
        assert np.sum(np.array(found) <= level) <= binom.ppf(0.999, len(found), level / len(names))
