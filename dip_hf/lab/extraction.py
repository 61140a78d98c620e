"""One extraction experiment: what a distilled copy keeps of each kind of watermark."""

import json
from pathlib import Path

from datasets import DatasetDict

from dip_hf.data.loaded import Loaded
from dip_hf.lab.corpora import load_splits, subset
from dip_hf.lab.runner import Cell, Lab
from dip_hf.lab.summary import tables
from dip_hf.marking.options import Options
from dip_hf.training.run import TRAINING_FIELDS, Run


def run_extraction(run: Run, splits: DatasetDict | None = None) -> None:
    """The owner's model with and without feature sharing, no mark, and a marked dataset."""
    data = subset(splits or load_splits(run.dataset), run)
    training = {name: getattr(run, name) for name in TRAINING_FIELDS}
    lab = Lab(Loaded(data), Options(selection=run.selection), Path(run.output, "lab"), **training)
    own = {name: getattr(run, name) for name in ("ood", "trigger") if getattr(run, name)}
    cells = [Cell(name, "extract", run.rate, run.seed, own) for name in ("protected", "unshared")]
    cells += [Cell(name, "extract", run.rate, run.seed) for name in ("unmarked", "hard")]
    results = list(lab.run(cells))
    path = Path(run.output, f"extraction_{run.name}.json")
    path.write_text(json.dumps(results, indent=1) + "\n", "utf-8")
    print(f"{tables(results)}\n\nResults: {path}")
