"""Measure how few marked rows give a verdict, and write docs/strength.md's tables and plot.

    python benchmarks/strength.py DATA [--only NAME ...]

DATA holds the folders fashion_mnist, cifar10, sst2, wikitext2 and dolly. Finished trainings are
kept in --work, so the command resumes. The defaults were tuned with seeds of 100 and above.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from datasets import DatasetDict, disable_progress_bars
from strength_report import RESULTS, write_report

from dip_hf.files import Loaded
from dip_hf.lab.runner import Cell, Lab, sampled
from dip_hf.marking.options import Options
from dip_hf.training.data import as_chats, load_splits, paragraphs
from dip_hf.training.theft import Theft

SHARED_STEPS = ("dedupe+near-dedupe", "half")


@dataclass(frozen=True)
class Study:
    dataset: str
    cells: list[Cell]
    training: dict[str, Any] = field(default_factory=dict)
    rows: int | None = None
    keys: int = 5
    sold_share: float = 1
    """The owner marks this share of the rows, and the buyer adds the rest."""


def at(*rates: float) -> list[Cell]:
    return [Cell(rate=rate) for rate in rates]


def after(*steps: str) -> list[Cell]:
    return [Cell(attack=step) for step in (*steps, *SHARED_STEPS)] + [Cell("soft", "dedupe")]


CNN = {"model": "cnn", "epochs": 4}
LSTM = {"model": "lstm", "batch_size": 128}
LANGUAGE = {"epochs": 2, "batch_size": 8, "max_length": 48}
CHAT = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "lora": 16, "learning_rate": 1e-3}
SUBTLE, CLEAN_LABEL = Cell(settings={"trigger": "subtle"}), Cell("clean-label")
STUDIES = {
    "fashion": Study("fashion_mnist", [*at(0.001, 0.002), SUBTLE], CNN),
    "fashion-stand-in": Study("fashion_mnist", [*at(0.001, 0.002, 0.01), CLEAN_LABEL]),
    "fashion-cleaned": Study("fashion_mnist", after("jpeg", "resize", "augment")),
    "fashion-mixed": Study("fashion_mnist", at(0.01), sold_share=0.1),
    "cifar10": Study("cifar10", at(0.001, 0.002), CNN | {"augment": 1}),
    "sst2": Study("sst2", [*at(0.001, 0.002), CLEAN_LABEL], LSTM),
    "sst2-stand-in": Study("sst2", at(0.001, 0.002, 0.01)),
    "sst2-cleaned": Study("sst2", after("normalise", "truncate")),
    "sst2-mixed": Study("sst2", at(0.01), sold_share=0.1),
    "wikitext2": Study("wikitext2", at(0.25), LANGUAGE, rows=400, keys=3),
    "dolly": Study("dolly", at(0.25), LANGUAGE | CHAT, rows=400, keys=3),
}


def splits_of(folder: Path) -> DatasetDict:
    splits = load_splits(str(folder))
    if folder.name == "dolly":
        return as_chats(splits, longest=72)
    return paragraphs(splits) if folder.name == "wikitext2" else splits


def mixed(whole: Lab, part: Lab, cell: Cell, others: Any) -> dict[str, Any]:
    release = part.marked(cell)
    release = replace(release, examples=release.examples + others)
    return whole.outcome(cell, Theft.of(whole.bench, release, cell.seed))


def results_of(study: Study, data: Path, work: Path) -> Iterator[dict[str, Any]]:
    splits = splits_of(data / study.dataset)
    lab = Lab(sampled(Loaded(splits), study.rows), Options(), work, **study.training)
    cells = [replace(cell, seed=seed) for seed in range(study.keys) for cell in study.cells]
    if study.sold_share == 1:
        yield from lab.run(cells)
        return
    parts = splits["train"].train_test_split(study.sold_share, seed=0, keep_in_memory=True)
    sold = Lab(Loaded(DatasetDict(splits | {"train": parts["test"]})), Options(), work)
    others = lab.bench.learner.read(parts["train"])
    yield from (mixed(lab, sold, cell, others) | {"attack": "mixed"} for cell in cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=STUDIES, default=STUDIES)
    parser.add_argument("--work", type=Path, default=Path("runs/strength"))
    args = parser.parse_args()
    disable_progress_bars()
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        study, lines = STUDIES[name], []
        for result in results_of(study, args.data, args.work):
            lines.append(json.dumps({"dataset": study.dataset} | result) + "\n")
            (RESULTS / f"{name}.jsonl").write_text("".join(lines), "utf-8")
    write_report()
