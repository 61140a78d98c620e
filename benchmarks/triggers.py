"""Measure the default triggers at 1%, and fill the tables of docs/triggers.md.

DATA holds a folder of Parquet splits for each of ag_news, sst2, yelp, wikitext2, dolly,
mnist, fashion_mnist, cifar10 and imagenette, the last shuffled and at 224 pixels.
"""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from statistics import mean
from typing import Any

import thieves
from datasets import Dataset, DatasetDict, load_dataset
from studies import VISIBLE, Line, fill_tables, p_cells, secret
from thieves import Thief

import dip_hf
from dip_hf.data.loaded import Loaded
from dip_hf.lab.corpora import paragraphs
from dip_hf.lab.summary import p_text
from dip_hf.marking.options import Options
from dip_hf.training.bench import Bench, Serve
from dip_hf.training.run import Run
from dip_hf.training.steps import CLEANING
from dip_hf.training.theft import Theft

SEEDS = (201, 202, 203)
TEXTS = ("ag_news", "sst2", "yelp")
SEARCHES = {
    "text": ("drop-repeats", "drop-telling-words", "drop-perplexing", "drop-hardest"),
    "image": ("drop-odd-pixels", "drop-odd-borders", "drop-hardest"),
}
STEPS = {
    "text": ("normalise", "truncate", "near-dedupe", "half", "dedupe", "dilute"),
    "image": ("jpeg", "resize", "augment", "half"),
}
PRETRAINED = {
    "model": thieves.VISION,
    "training": {"epochs": 3, "batch_size": 128, "learning_rate": 1e-3},
}


def _served(theft: Theft) -> Serve:
    """A linear SVM for texts, and the bench's own model for images."""
    if theft.bench.job.startswith("image"):
        return theft.serve
    rows = {"text": theft.examples.inputs.tolist(), "label": theft.examples.labels}
    serve: Any = thieves.SVM(Dataset.from_dict(rows))
    for guard in theft.service:
        serve = guard(serve)
    return serve


def _marks(release: dip_hf.Release) -> str:
    return f"{release.key.marks} of {release.rows_changed // release.key.marks}"


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work, self.splits = data, work, cache(self._splits)

    def _splits(self, name: str) -> DatasetDict:
        return load_dataset(str(self.data / name))

    def _audited(self, name: str, title: str, thief: Thief) -> Line:
        releases = [
            dip_hf.mark(self.splits(name), mode="hard", secret=secret(seed)) for seed in SEEDS
        ]
        found = [dip_hf.verify(r.key, thief(r.dataset["train"])).p_value for r in releases]
        return [name, title, _marks(releases[0]), *p_cells(found)]

    def linear(self) -> Iterator[Line]:
        for name in TEXTS:
            yield self._audited(name, "linear SVM", thieves.SVM)
            yield self._audited(name, "logistic regression", thieves.LOGISTIC)

    def transformers(self) -> Iterator[Line]:
        for name, epochs in zip(TEXTS, (2, 2, 3), strict=True):
            yield self._audited(
                name, f"MiniLM-L3, {epochs} epochs", thieves.transformer(self.work, epochs)
            )

    def pictures(self) -> Iterator[Line]:
        yield self._audited("mnist", "small CNN, 5 epochs", thieves.convolutional(self.work, 5))
        yield self._audited(
            "fashion_mnist", "small CNN, 15 epochs", thieves.convolutional(self.work, 15)
        )
        for epochs in (3, 6):
            thief = thieves.pretrained(self.work, epochs)
            yield self._audited("cifar10", f"ResNet-18, {epochs} epochs", thief)

    def photos(self) -> Iterator[Line]:
        run = Run(model=thieves.VISION, epochs=3, image_size=224, augment=1)
        release = dip_hf.mark(self.splits("imagenette"), mode="hard", secret=secret(SEEDS[0]))
        thief = thieves.as_the_recipes_train(run)(release.dataset["train"])
        yield ["1%", _marks(release), p_text(dip_hf.verify(release.key, thief).p_value)]

    def _cleaned(
        self, name: str, *only: str, keys: int = len(SEEDS), **thief: Any
    ) -> Iterator[Line]:
        bench = Bench(Loaded(self.splits(name)), Options(), cache=self.work, **thief)
        medium = bench.rows.kind.medium
        releases = [bench.release(secret=secret(seed)) for seed in SEEDS[:keys]]
        control = bench.release(
            secret=secret(SEEDS[0]), trigger=VISIBLE[medium], selection="random"
        )
        for step in only or (*SEARCHES[medium], *STEPS[medium]):
            thefts = [CLEANING[step].load()(Theft.of(bench, each, 0)) for each in releases]
            found = [theft.release.judge(_served(theft))["p_value"] for theft in thefts]
            dropped = ["", ""]
            if step in SEARCHES[medium]:
                searched = (thefts, [CLEANING[step].load()(Theft.of(bench, control, 0))])
                shares = (mean(t.figures["marked rows dropped"] for t in some) for some in searched)
                dropped = [f"{share:.0%}" for share in shares]
            yield [name, f"`{step}`", *p_cells(found), *dropped]

    def cleaned_texts(self) -> Iterator[Line]:
        return chain.from_iterable(map(self._cleaned, TEXTS))

    def cleaned_pictures(self) -> Iterator[Line]:
        return chain(self._cleaned("fashion_mnist"), self._cleaned("mnist", "drop-odd-pixels"))

    def cleaned_pretrained(self) -> Iterator[Line]:
        steps = ("dedupe", *SEARCHES["image"], *STEPS["image"], "near-dedupe")
        for name, step, _, *rest in self._cleaned("cifar10", *steps, keys=1, **PRETRAINED):
            yield [name, step, *rest]

    def language(self) -> Iterator[Line]:
        yield from chain(self.documents(), self.replies())

    def _generated(
        self, title: str, release: dip_hf.Release, rows: list[tuple[str, str]], run: Run
    ) -> Line:
        key = release.key
        report = dip_hf.verify(key, thieves.reply_model(self.work, rows, run))
        base = dip_hf.verify(key, thieves.language_model(self.work, None))
        marks = f"{_marks(release)} rows"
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


P = ["Median p", "Each key"]
PLAIN = ["Data", "Thief", "Marks, of rows", *P]
CLEANED = ["Data", "Before training", *P, "Marked rows dropped", "With a visible trigger"]
TABLES = dict.fromkeys(("linear", "transformers", "pictures"), PLAIN)
TABLES["photos"] = ["Rate", "Marks, of rows", "p"]
TABLES |= dict.fromkeys(("cleaned_texts", "cleaned_pictures"), CLEANED)
TABLES["cleaned_pretrained"] = [*CLEANED[:2], "p", *CLEANED[-2:]]
TABLES["language"] = ["distilgpt2, trained on", "Marks", "p", "Success rate", "Base model's p"]

if __name__ == "__main__":
    fill_tables(__doc__, "triggers", Benchmark, TABLES)
