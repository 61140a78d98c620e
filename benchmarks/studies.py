"""What the training benchmarks share: studies that resume, and tables written into the docs."""

import argparse
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

from datasets import DatasetDict, disable_progress_bars

from dip_hf.data.loaded import Loaded
from dip_hf.lab.corpora import as_chats, load_splits, paragraphs
from dip_hf.lab.runner import Cell, Lab, sampled
from dip_hf.lab.summary import Group, Result, grouped, p_text, table
from dip_hf.marking.options import Options
from dip_hf.training.theft import Theft

DOCS = (Path(__file__).parents[1] / "docs").resolve()
RESULTS = DOCS.parent / "benchmarks" / "results"
VISIBLE = {"image": "frame", "text": "sentence"}
Line = list[str]


@dataclass(frozen=True)
class Study:
    dataset: str
    cells: list[Cell]
    training: dict[str, Any] = field(default_factory=dict)
    rows: int | None = None
    keys: int = 5
    sold_share: float = 1
    """The owner marks this share of the rows, and the buyer adds the rest."""


def splits_of(folder: Path) -> DatasetDict:
    splits = load_splits(str(folder))
    if folder.name == "dolly":
        return as_chats(splits, longest=72)
    return paragraphs(splits) if folder.name == "wikitext2" else splits


def _mixed(whole: Lab, part: Lab, cell: Cell, others: Any) -> Result:
    release = part.marked(cell)
    release = replace(release, examples=release.examples + others)
    return whole.outcome(cell, Theft.of(whole.bench, release, cell.seed))


def _results(study: Study, data: Path, work: Path) -> Iterator[Result]:
    splits = splits_of(data / study.dataset)
    medium = "image" if "image" in splits["train"].features else "text"
    protects = any(cell.watermark in ("protected", "unshared") for cell in study.cells)
    options = Options(trigger=None if protects else VISIBLE[medium])
    lab = Lab(sampled(Loaded(splits), study.rows), options, work, **study.training)
    cells = [replace(cell, seed=seed) for seed in range(study.keys) for cell in study.cells]
    if study.sold_share < 1:
        rows = splits["train"].shuffle(0, keep_in_memory=True)
        count = int(study.sold_share * len(rows))
        sold = Lab(Loaded(DatasetDict(splits | {"train": rows.take(count)})), options, work)
        others = lab.bench.learner.read(rows.skip(count))
        yield from (_mixed(lab, sold, cell, others) | {"attack": "mixed"} for cell in cells)
        return
    for cell in (cell for cell in cells if cell.suits(lab.bench.job)):
        ood = {"ood": str(data / cell.settings["ood"])} if "ood" in cell.settings else {}
        (result,) = lab.run([replace(cell, settings=cell.settings | ood)])
        yield result | {"settings": cell.settings}


def run_studies(topic: str, studies: Mapping[str, Study], description: str | None) -> Path:
    """Read the command line, and run what it names. Returns the folder of datasets."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with one folder for each dataset")
    parser.add_argument("--only", nargs="*", choices=studies, default=studies)
    parser.add_argument("--work", type=Path, default=Path("runs", topic), help="kept to resume")
    args = parser.parse_args()
    disable_progress_bars()
    (folder := RESULTS / topic).mkdir(parents=True, exist_ok=True)
    for name in args.only:
        study, lines = studies[name], []
        for result in _results(study, args.data, args.work):
            lines.append(json.dumps({"dataset": study.dataset} | result) + "\n")
            (folder / f"{name}.jsonl").write_text("".join(lines), "utf-8")
    return args.data


def measured(topic: str, *names: str) -> list[Group]:
    paths = [RESULTS / topic / f"{name}.jsonl" for name in names]
    texts = [path.read_text("utf-8").splitlines() for path in paths if path.exists()]
    return [group for lines in texts for group in grouped(map(json.loads, lines))]


def fill(page: str | Path, name: str, content: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    text = (DOCS / page).read_text("utf-8")
    found = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
    assert found, f"{page} has no place for {name}"
    text = f"{text[: found.start(1)]}\n{content}\n\n{text[found.end(1) :]}"
    (DOCS / page).write_text(text, "utf-8")


def full_results(topic: str) -> Path:
    """The page for what the manual leaves out."""
    return RESULTS / topic / "README.md"


def secret(seed: int) -> str:
    return f"{seed:064x}"


def p_cells(values: Sequence[float]) -> Line:
    return [p_text(median(values)), ", ".join(map(p_text, values))]


def lines_of(
    benchmark: Callable[[Path, Path], object], data: Path, work: Path, part: str
) -> list[Line]:
    disable_progress_bars()
    lines = []
    for line in getattr(benchmark(data, work), part)():
        print(*line, sep=" | ", flush=True)
        lines.append(line)
    return lines


def fill_tables(
    description: str | None,
    topic: str,
    benchmark: Callable[[Path, Path], object],
    tables: Mapping[str, Line],
) -> None:
    """Read the command line. Each table of the topic's page is the method of that name."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="*", choices=tables, default=tables)
    parser.add_argument("--work", type=Path, default=Path("runs", topic), help="trained weights")
    args = parser.parse_args()
    measure = partial(lines_of, benchmark, args.data, args.work)
    together = [part for part in args.only if part != "speed"]
    with ProcessPoolExecutor(2, get_context("spawn")) as workers:
        for part, lines in zip(together, workers.map(measure, together), strict=True):
            fill(f"{topic}.md", part, table(tables[part], lines))
    # Timings need the cores to themselves.
    if "speed" in args.only:
        fill(f"{topic}.md", "speed", table(tables["speed"], measure("speed")))
