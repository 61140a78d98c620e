"""One experiment: mark, train on the release, train a clean twin, and audit both."""

import json
import platform
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from datasets import Dataset, DatasetDict

from dip_hf.audit.report import Report
from dip_hf.audit.verification import verify
from dip_hf.common.hardware import device
from dip_hf.data.loaded import Loaded
from dip_hf.data.splits import training_split
from dip_hf.keys.key import Key
from dip_hf.lab.comparison import published_tests
from dip_hf.lab.corpora import load_splits, subset
from dip_hf.marking.modes import design_for
from dip_hf.marking.options import Options
from dip_hf.release.datasets import Release, mark
from dip_hf.training.cache import trained
from dip_hf.training.choice import learner_for
from dip_hf.training.examples import Model
from dip_hf.training.learner import Learner
from dip_hf.training.run import Run
from dip_hf.triggers import OodImages, OodTexts

_STARTED = time.monotonic()
OOD_ROWS = 400


def say(*lines: object) -> None:
    PartialState().print(*lines, sep="\n", flush=True)


def mark_settings(run: Run) -> dict[str, Any]:
    """The run's keywords for `dip_hf.mark`."""
    trigger: Any = run.trigger
    if run.ood:
        splits = load_splits(run.ood)
        other = splits[training_split(splits)]
        items = list(other.take(min(OOD_ROWS, len(other)))[other.column_names[0]])
        trigger = OodTexts(items) if isinstance(items[0], str) else OodImages(items)
    chosen = {name: getattr(run, name) for name in ("mode", "rate", "selection", "secret")}
    return chosen | {"trigger": trigger}


def innocent_model(learner: Learner, clean: Dataset) -> Model:
    """The clean twin, shared by runs that differ only in their marks; or else the base model."""
    examples, folder = learner.read(clean), Path(learner.run.output, "twins")
    return trained(learner, examples, folder) if learner.run.twin else learner.new_model(examples)


@dataclass(frozen=True)
class Audit:
    utility: dict[str, float]
    report: Report
    published: dict[str, float]

    def __str__(self) -> str:
        figures = [f"  {name.capitalize():<19}{value:.2f}" for name, value in self.utility.items()]
        theirs = ", ".join(f"{name} p = {p:.2g}" for name, p in self.published.items())
        return "\n".join([str(self.report), *figures, f"  {'Published tests':<19}{theirs}"])

    def to_dict(self) -> dict[str, Any]:
        return {"utility": self.utility, "published": self.published, **_figures(self.report)}


def _figures(report: Report) -> dict[str, Any]:
    names = ("verdict", "p_value", "p_label", "p_distribution", "wsr", "ds", "queries", "failed")
    shares = np.mean([each.observed for each in report.marks if each.answers] or [(0.0,)], axis=0)
    return {name: getattr(report, name) for name in names} | {"shares": shares.tolist()}


def audit(learner: Learner, model: Model, key: Key, test: Dataset) -> Audit:
    report = verify(key, learner.suspect(model), prompt_template=learner.prompt_template)
    utility = learner.utility(model, learner.read(test))
    return Audit(utility, report, published_tests(key, learner, model, test))


def save_results(
    learner: Learner,
    model: Model,
    data: DatasetDict,
    release: Release,
    thief: Audit,
    innocent: Audit,
) -> None:
    """Also check the trained model against an unrelated key: the paper's independent trigger."""
    run = learner.run
    settings: dict[str, Any] = mark_settings(run) | {
        "secret": replace(run, seed=-1 - run.seed).secret
    }
    unrelated = design_for(Loaded(data), Options(task=learner.kind.task, **settings))
    stranger = verify(unrelated, learner.suspect(model), prompt_template=learner.prompt_template)
    say(f"\nWith an unrelated key: p = {stranger.p_value:.2g}")
    if not PartialState().is_main_process:
        return
    folder = Path(run.output, run.name)
    folder.mkdir(parents=True, exist_ok=True)
    learner.save(model, str(folder / "model"))
    # This key follows from the seed, so a repeated run may replace it.
    (folder / "owner.key").unlink(missing_ok=True)
    release.key.save(folder / "owner.key")
    names = {part: Path(getattr(run, part) or "").name for part in ("dataset", "model", "ood")}
    hardware = torch.cuda.get_device_name() if device().type == "cuda" else platform.machine()
    results = {
        "run": {k: v for k, v in (asdict(run) | names).items() if k != "output"},
        "release": release.summary() | {"trigger": release.key.settings.trigger},
        "thief": thief.to_dict(),
        "innocent": innocent.to_dict(),
        "unrelated_key": _figures(stranger),
        "device": f"{device().type} ({hardware}), {torch.get_num_threads()} threads",
        "processes": PartialState().num_processes,
        "seconds": round(time.monotonic() - _STARTED),
    }
    path = Path(run.output, f"{run.name}.json")
    path.write_text(json.dumps(results, indent=1) + "\n", "utf-8")
    say(f"Results: {path}")


def run_experiment(run: Run, splits: DatasetDict | None = None, task: Any = None) -> None:
    data = subset(splits or load_splits(run.dataset), run)
    release = mark(data, task=task, **mark_settings(run))
    say(release)
    learner = learner_for(run, release.key)
    model = learner.train(learner.read(release.dataset["train"]))
    thief = audit(learner, model, release.key, data["test"])
    say("\nTrained on the release:", thief)
    innocent = audit(learner, innocent_model(learner, data["train"]), release.key, data["test"])
    say("\nThe clean twin:" if run.twin else "\nThe base model:", innocent)
    save_results(learner, model, data, release, thief, innocent)
