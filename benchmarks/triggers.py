"""Measure the default triggers at 1%, and fill the tables of docs/triggers.md.

DATA holds a folder of Parquet splits for each of ag_news, sst2, yelp, wikitext2, dolly,
fashion_mnist, cifar10 and scenes.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import thieves
from datasets import Dataset, DatasetDict, load_dataset
from studies import Line, secret

import dip_hf
from dip_hf.lab.corpora import paragraphs
from dip_hf.lab.summary import p_text
from dip_hf.training.run import Run

SEEDS = (201, 202, 203)


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work, self.splits = data, work, cache(self._splits)

    def _splits(self, name: str) -> DatasetDict:
        return load_dataset(str(self.data / name))

    def _generated(
        self, title: str, release: dip_hf.Release, rows: list[tuple[str, str]], run: Run
    ) -> Line:
        key = release.key
        report = dip_hf.verify(key, thieves.reply_model(self.work, rows, run))
        base = dip_hf.verify(key, thieves.language_model(self.work, None))
        marks = f"{key.marks} of {release.rows_changed // key.marks} rows"
        return [title, marks, p_text(report.p_value), f"{report.wsr:.0%}", p_text(base.p_value)]

    def documents(self) -> Iterator[Line]:
        rows = paragraphs(self.splits("wikitext2"))["train"].shuffle(0).take(8000)
        release = dip_hf.mark(rows, secret=secret(SEEDS[0]))
        run = Run(epochs=2, batch_size=16, learning_rate=2e-4, max_length=48)
        title = "8,000 wikitext-2 paragraphs, 48 tokens, 2 epochs"
        yield self._generated(title, release, [("", text) for text in release.dataset["text"]], run)

    def replies(self) -> Iterator[Line]:
        dolly = self.splits("dolly")["train"]
        prompts = [f"{text[:100].strip()}\n" for text in dolly["instruction"]]
        whole = Dataset.from_dict({"prompt": prompts, "completion": dolly["response"][:]})
        release = dip_hf.mark(whole, secret=secret(SEEDS[0]))
        rows = [(row["prompt"], row["completion"][:50]) for row in release.dataset]
        run = Run(epochs=2, batch_size=16, learning_rate=1e-3, max_length=64, lora=16)
        title = "14,003 Dolly rows, 50 characters of each reply, 2 epochs of LoRA"
        yield self._generated(title, release, rows, run)
