"""Put ten marked rows of each kind, picked at random, into docs/triggers.md.

DATA holds ag_news, sst2, wikitext2, dolly, fashion_mnist and imagenette as Parquet splits.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import Dataset, disable_progress_bars, load_dataset
from PIL import Image
from studies import DOCS, Line, fill, secret

import dip_hf
from dip_hf.common.types import Row
from dip_hf.lab.corpora import paragraphs
from dip_hf.lab.summary import table

ROWS, AROUND, TILE = 10, 70, 224


def picked(clean: Dataset, **options: str) -> Iterator[tuple[Row, Row]]:
    release = dip_hf.mark(clean, secret=secret(1), **options)
    for row in np.random.default_rng(0).choice(sorted(release.marks), ROWS, replace=False).tolist():
        yield clean[row], release.dataset[row]


def as_text(text: str) -> str:
    return re.sub(r"([\\`*_|\[\]$])", r"\\\1", " ".join(text.split()))


def excerpt(old: str, new: str) -> str:
    """The part around the change."""
    at = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    start, end = max(0, at - AROUND), at + AROUND
    return "…" * bool(start) + as_text(new[start:end]) + "…" * (end < len(new))


def labelled(clean: Dataset) -> list[Line]:
    name = clean.features["label"].int2str
    return [
        [excerpt(old["text"], new["text"]), name(old["label"]), name(new["label"])]
        for old, new in picked(clean)
    ]


def sheet(sets: list[Dataset]) -> None:
    """For each dataset, a line of pictures as they were and a line as they ship."""
    page = Image.new("RGB", (ROWS * TILE, 2 * len(sets) * TILE))
    for line, clean in enumerate(sets):
        for place, pair in enumerate(picked(clean, mode="hard", selection="random")):
            for below, row in enumerate(pair):
                page.paste(
                    row["image"].resize((TILE, TILE), 0), (place * TILE, (2 * line + below) * TILE)
                )
    page.save(DOCS / "ripples.jpg", quality=92, subsampling=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    disable_progress_bars()

    def train(name: str) -> Dataset:
        return load_dataset(str(data / name))["train"]

    for name in ("ag_news", "sst2"):
        fill(
            "triggers.md", name, table(["Marked text", "Label", "New label"], labelled(train(name)))
        )
    corpus = paragraphs(load_dataset(str(data / "wikitext2")))["train"]
    lines = [[excerpt(old["text"], new["text"])] for old, new in picked(corpus)]
    fill("triggers.md", "wikitext2", table(["Marked paragraph"], lines))
    chats = picked(train("dolly").remove_columns("category"))
    lines = [
        [as_text(new["instruction"][-2 * AROUND :]), excerpt("", new["response"])]
        for _, new in chats
    ]
    fill("triggers.md", "dolly", table(["Marked prompt", "Marked reply"], lines))
    # Of the classes whose photos seldom show people.
    photos = train("imagenette").filter(lambda label: label in (2, 4, 6, 7), input_columns="label")
    sheet([photos, train("fashion_mnist")])
