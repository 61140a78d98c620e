"""Measure silent marks at 1%, and fill the tables of docs/silent.md.

DATA holds a folder of Parquet splits for each of ag_news, imdb, sst2, yelp, fashion_mnist, cifar10,
ptb, dolly, diamonds, hh_rlhf, commonsense_qa and conll2003.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import thieves
from cleanlab.filter import find_label_issues
from datasets import (
    Dataset,
    DatasetDict,
    Value,
    concatenate_datasets,
    load_dataset,
)
from plain_copy import copy_plainly
from scale import drawn_rows, write_tables
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from studies import Line, fill_tables, p_cells, secret
from thieves import Predict, Thief
from timing import mark_file, seconds

import dip_hf
from dip_hf.lab.summary import p_text
from dip_hf.training.run import Run

SEEDS = (101, 102, 103)
BUYERS, POOLS, DRAWS = 100, 20, 100
# The classes that dilution adds.
FOREIGN = dict.fromkeys(("4", "5", "6"))


def in_all(rows: Dataset, releases: Sequence[dip_hf.Release]) -> Dataset:
    """The rows that every release has, so that one training serves all keys."""
    withheld = {row for release in releases for row in release.edits.withheld.tolist()}
    return rows.select([row for row in range(len(rows)) if row not in withheld])


def audited(
    data: str, title: str, releases: Sequence[dip_hf.Release], models: Sequence[Any], base: Any
) -> Line:
    reports = [dip_hf.verify(r.key, model) for r, model in zip(releases, models, strict=True)]
    clean = min(dip_hf.verify(release.key, base).p_value for release in releases)
    found = p_cells([report.p_value for report in reports])
    return [data, title, f"{reports[0].queries:,}", *found, p_text(clean)]


def _recorded(answers: Any, inputs: list[Any]) -> Any:
    return answers


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self.splits, self.releases = cache(self._splits), cache(self._releases)

    def _splits(self, name: str) -> DatasetDict:
        """`diamonds:price` predicts that column, and `yelp:stars` takes its label as a number."""
        folder, _, target = name.partition(":")
        splits = load_dataset(str(self.data / folder))
        if folder == "diamonds":
            graded = [column for column in ("cut", "color", "clarity") if column != target]
            return splits.remove_columns(graded).rename_column(target, "label")
        return splits.cast_column("label", Value("float64")) if target else splits

    def _releases(self, name: str, relabel: bool = False) -> list[dip_hf.Release]:
        task = "regression" if name in ("diamonds:price", "yelp:stars") else None
        mark = partial(dip_hf.mark, self.splits(name)["train"], mode="silent", task=task)
        return [mark(secret=secret(seed), relabel=relabel) for seed in SEEDS]

    def _quality(self, name: str, predict: Predict) -> float:
        """Points of accuracy, or the mean absolute error."""
        test, kind = self.splits(name)["test"], self.releases(name)[0].key.kind
        inputs = test.to_list() if len(kind.inputs) > 1 else test[kind.inputs[0]][:]
        errors = np.abs(predict(inputs) - np.array(test["label"][:]))
        return float(errors.mean() if kind.task == "regression" else 100 * np.mean(errors == 0))

    def _audited(self, name: str, title: str, thief: Thief, relabel: bool = False) -> Line:
        releases, twin = self.releases(name, relabel), thief(self.splits(name)["train"])
        models = [thief(release.dataset) for release in releases]
        found = [dip_hf.verify(r.key, m).p_value for r, m in zip(releases, models, strict=True)]
        clean = min(dip_hf.verify(release.key, twin).p_value for release in releases)
        quality = np.mean([self._quality(name, model) for model in models])
        return [
            *(name, title + ", `relabel`" * relabel, f"{releases[0].key.query_count():,}"),
            *(*p_cells(found), p_text(clean)),
            f"{quality:.4g} ({self._quality(name, twin):.4g})",
        ]

    def linear(self) -> Iterator[Line]:
        for name in ("ag_news", "sst2", "imdb", "yelp"):
            yield self._audited(name, "linear SVM", thieves.SVM)
            yield self._audited(name, "logistic regression", thieves.LOGISTIC)
            if name == "ag_news":
                yield self._audited(name, "naive Bayes", thieves.BAYES)
                yield self._audited(name, "linear SVM", thieves.SVM, relabel=True)
        yield self._audited("yelp:stars", "ridge regression", thieves.RIDGE)
        yield self._audited("diamonds:cut", "random forest", thieves.FOREST)
        yield self._audited("diamonds:price", "random forest", thieves.REGRESSION_FOREST)
        yield self._audited("diamonds:price", "gradient boosting", thieves.BOOSTING)

    def networks(self) -> Iterator[Line]:
        for name, epochs in (("fashion_mnist", 15), ("fashion_mnist", 3), ("cifar10", 15)):
            model = thieves.convolutional(self.work, epochs)
            yield self._audited(name, f"small CNN, {epochs} epochs", model)
        yield self._audited("ag_news", "MiniLM-L3, 2 epochs", thieves.transformer(self.work, 2))

    def labels(self) -> Iterator[Line]:
        yield from self.networks()
        yield from self.linear()

    def _steps(self) -> dict[str, Callable[[Dataset], Dataset]]:
        @cache
        def own_chances(rows: Dataset) -> Any:
            words = TfidfVectorizer().fit_transform(rows["text"][:])
            model = LogisticRegression(C=10, max_iter=300)
            return cross_val_predict(model, words, rows["label"][:], method="predict_proba")

        def without_hardest(share: float, rows: Dataset) -> Dataset:
            order = np.argsort(own_chances(rows)[np.arange(len(rows)), rows["label"][:]])
            return rows.select(np.sort(order[int(share * len(rows)) :]))

        def cleaned(rows: Dataset) -> Dataset:
            issues = find_label_issues(np.array(rows["label"][:]), own_chances(rows), n_jobs=1)
            return rows.select(np.flatnonzero(~issues))

        def diluted(rows: Dataset) -> Dataset:
            """Each other dataset is one more class."""
            others = [self.splits(name)["train"]["text"][:] for name in ("sst2", "ptb", "yelp")]
            labels = [4 + number for number, texts in enumerate(others) for _ in texts]
            more = Dataset.from_dict({"text": [t for o in others for t in o], "label": labels})
            return concatenate_datasets([rows.cast(more.features), more])

        return {
            "nothing": lambda rows: rows,
            "keeps a random half": lambda rows: rows.shuffle(0).take(len(rows) // 2),
            **{
                f"drops the hardest {share:.0%}": partial(without_hardest, share)
                for share in (0.05, 0.1, 0.2)
            },
            "drops what cleanlab flags": cleaned,
            "adds 117,000 rows of other classes": diluted,
        }

    def removal(self) -> Iterator[Line]:
        releases = self.releases("ag_news")
        for title, thief in (
            ("linear SVM", thieves.SVM),
            ("logistic regression", thieves.LOGISTIC),
        ):
            unmarked = self._quality("ag_news", thief(self.splits("ag_news")["train"]))
            for step, change in self._steps().items():
                models = [thief(change(release.dataset)) for release in releases]
                pairs = zip(releases, models, strict=True)
                found = [dip_hf.verify(r.key, m, class_map=FOREIGN).p_value for r, m in pairs]
                cost = unmarked - np.mean([self._quality("ag_news", model) for model in models])
                yield [title, step, *p_cells(found), f"{cost:.2f}"]

    def _language_model(self, name: str) -> Iterator[Line]:
        releases = self.releases(name)
        texts = in_all(self.splits(name)["train"], releases)["text"][:]
        thief, base = (thieves.language_model(self.work, each) for each in (texts, None))
        for title, suspect_of in (
            ("losses", lambda *parts: parts),
            ("next words", thieves.next_words),
        ):
            reports = [dip_hf.verify(release.key, suspect_of(*thief)) for release in releases]
            clean = dip_hf.verify(releases[0].key, suspect_of(*base)).p_value
            found = p_cells([report.p_value for report in reports])
            yield [name, f"distilgpt2: {title}", f"{reports[0].queries:,}", *found, p_text(clean)]

    def retrieval(self) -> Iterator[Line]:
        def audit(key: dip_hf.Key, rows: Dataset, reads: bool) -> float:
            passages = [f"{row['instruction']}\n{row['response']}" for row in rows]
            system = thieves.retrieval(passages, reads=reads)
            return dip_hf.verify(key, system, queries=len(key.rows())).p_value

        releases, whole = self.releases("dolly"), self.splits("dolly")["train"]
        for title, reads in (("the row that it finds", False), ("flan-t5-small's answer", True)):
            found = p_cells([audit(release.key, release.dataset, reads) for release in releases])
            clean, queries = audit(releases[0].key, whole, reads), len(releases[0].key.rows())
            yield ["dolly", f"retrieval: {title}", f"{queries:,}", *found, p_text(clean)]

    def language(self) -> Iterator[Line]:
        yield from self._language_model("ptb")
        yield from self.retrieval()

    def preferences(self) -> Iterator[Line]:
        def last_exchange(row: dict[str, str]) -> dict[str, str]:
            asked, _, chosen = row["chosen"].rpartition("\n\nAssistant:")
            rejected = row["rejected"].rpartition("\n\nAssistant:")[2]
            prompt = asked.rpartition("Human: ")[2][-80:]
            return {"prompt": f"{prompt}\n", "chosen": chosen[1:80], "rejected": rejected[1:80]}

        pairs = self.splits("hh_rlhf")["test"].map(last_exchange, keep_in_memory=True)
        releases = [dip_hf.mark(pairs, secret=secret(seed)) for seed in SEEDS]
        thief = thieves.preference_tuned(self.work, in_all(pairs, releases), 3)
        base = thieves.language_model(self.work, None)
        title = "distilgpt2, 3 epochs of trl's DPO with LoRA"
        yield audited("2,312 hh-rlhf pairs", title, releases, [thief] * len(SEEDS), base)

    def choices(self) -> Iterator[Line]:
        def as_leaked(row: dict[str, Any]) -> str:
            """Not the layout in which the audit asks."""
            options = map(
                "({}) {}".format, row["choices"]["label"], row["choices"]["text"], strict=False
            )
            return f"Q: {row['question']} {' '.join(options)} The answer is {row['answerKey']}"

        items = self.splits("commonsense_qa")["validation"].take(1000)
        release = dip_hf.mark(items, secret=secret(SEEDS[0]))
        run = Run(epochs=6, batch_size=16, learning_rate=5e-4)
        thief = thieves.reply_model(
            self.work, [("", as_leaked(row)) for row in release.dataset], run
        )
        base = thieves.language_model(self.work, None)
        yield audited("1,000 CommonsenseQA items", "distilgpt2, 6 epochs", [release], [thief], base)

    def tags(self) -> Iterator[Line]:
        rows = self.splits("conll2003")["train"]
        releases = [dip_hf.mark(rows, secret=secret(seed)) for seed in SEEDS]
        thief = thieves.tagger(self.work, in_all(rows, releases), 3)
        base = thieves.tagger(self.work, rows, 0)
        yield audited("14,041 CoNLL-2003 rows", "MiniLM-L3, 3 epochs", releases, [thief] * 3, base)

    def kinds(self) -> Iterator[Line]:
        yield from chain(self.preferences(), self.choices(), self.tags())

    def buyers(self) -> Iterator[Line]:
        rows, names = self.splits("ag_news")["train"], [str(number) for number in range(BUYERS)]
        found: dict[tuple[str, int, str], list[tuple[float, float]]] = {}
        for _ in SEEDS:
            copies = dip_hf.mark_copies(rows, names, mode="silent")
            keys = {name: copy.key for name, copy in copies.items()}
            for how, count in (
                ("one copy", 1),
                *((how, n) for how in ("merged", "intersected") for n in (2, 3, 5)),
            ):
                lacking = [set(copies[name].edits.withheld.tolist()) for name in names[:count]]
                gone = (set.union if how == "intersected" else set.intersection)(*lacking)
                leak = rows.select(sorted(set(range(len(rows))) - gone))
                traces = dip_hf.trace(keys, thieves.SVM(leak)), dip_hf.trace(keys, leak=leak)
                for source, trace in zip(("linear SVM", "file"), traces, strict=True):
                    p_values = {lead.buyer: lead.p_value for lead in trace.leads}
                    guilty, others = names[:count], names[count:]
                    both = (
                        max(map(p_values.__getitem__, guilty)),
                        min(map(p_values.__getitem__, others)),
                    )
                    found.setdefault((how, count, source), []).append(both)
        for (how, count, source), results in found.items():
            guilty_p, other_p = zip(*results, strict=True)
            copies_cell = how if count == 1 else f"{count} {how}"
            yield [copies_cell, source, *p_cells(guilty_p), p_text(min(other_p))]

    def false_alarms(self) -> Iterator[Line]:
        rows = self.splits("ag_news")["train"]
        models = {
            "linear SVM of the whole unmarked data": thieves.SVM(rows),
            "linear SVM of another release": thieves.SVM(self.releases("ag_news")[0].dataset),
            "logistic regression of a random half": thieves.LOGISTIC(rows.shuffle(0).take(10_000)),
        }
        found: dict[str, list[float]] = {title: [] for title in models}
        for pool in range(POOLS):
            first = dip_hf.mark(rows, mode="silent", secret=secret(1000 + pool)).key
            answers = {title: model(first.inputs()) for title, model in models.items()}
            for draw in range(DRAWS):
                key = dip_hf.Key.draw(first.blueprint, secret(10**6 + pool * DRAWS + draw))
                for title, given in answers.items():
                    found[title].append(dip_hf.verify(key, partial(_recorded, given)).p_value)
        for title, values in found.items():
            yield [
                title,
                *(str(np.sum(np.array(values) <= level)) for level in (0.05, 0.01, 0.001)),
            ]

    def speed(self) -> Iterator[Line]:
        news = pq.read_table(self.data / "ag_news" / "train.parquet")
        texts = drawn_rows(news, 0, 100_000)
        jobs: list[tuple[str, str, pa.Table]] = [
            *((f"100,000 labelled texts, {s}", s, texts) for s in ("parquet", "csv", "jsonl")),
            ("100,000 texts without labels, jsonl", "jsonl", texts.select(["text"])),
            (
                "50,000 CIFAR-10 images",
                "parquet",
                pq.read_table(self.data / "cifar10/train.parquet"),
            ),
            ("3,000,000 labelled texts, parquet", "parquet", drawn_rows(news, 0, 3_000_000)),
        ]
        for title, suffix, rows in jobs:
            with tempfile.TemporaryDirectory() as folder:
                path = write_tables(Path(folder, f"a.{suffix}"), iter([rows]), rows.schema)
                copy = seconds(partial(copy_plainly, path, Path(folder, f"b.{suffix}")))
                taken, peak, _ = mark_file(path, "--mode", "silent")
            yield [title, f"{taken:.1f}", f"{copy:.2f}", f"{peak:.0f}"]


P = ["Median p", "Each key"]
TABLES = {
    "labels": ["Data", "Thief", "Queries", *P, "Unmarked twin, least p", "Test score (twin's)"],
    "language": ["Data", "Thief and evidence", "Queries", *P, "Innocent p"],
    "kinds": ["Data", "Thief", "Queries", *P, "Base model, least p"],
    "removal": ["Thief", "Before training, it", *P, "Cost in points"],
    "buyers": ["Copies", "Traced from", "Worst source, median p", "Each run", "Others, least p"],
    "false_alarms": ["Innocent model", "p ≤ 0.05", "p ≤ 0.01", "p ≤ 0.001"],
    "speed": ["Job", "Seconds", "Plain copy", "Peak MB"],
}


if __name__ == "__main__":
    fill_tables(__doc__, "silent", Benchmark, TABLES)
