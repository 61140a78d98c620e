"""Trained weights on disk, so that no model is trained twice."""

from pathlib import Path

import torch
import xxhash
from accelerate import PartialState

from dip_hf.common.hardware import device
from dip_hf.training.examples import Examples, Model
from dip_hf.training.forest import ForestLearner
from dip_hf.training.learner import Learner
from dip_hf.training.run import TRAINING_FIELDS


def fingerprint(examples: Examples, *more: object) -> str:
    digest = xxhash.xxh3_64(repr(more).encode())
    for part in (examples.inputs, examples.labels):
        digest.update(ascii(part.tolist()).encode() if part.dtype == object else part.tobytes())
    return digest.hexdigest()


def training_name(learner: Learner, examples: Examples) -> str:
    """The same for all trainings that give the same model, whatever the runs mark."""
    run = learner.run
    settings = {name: getattr(run, name) for name in (*TRAINING_FIELDS, "seed")}
    processes = PartialState(cpu=device().type == "cpu").num_processes
    return fingerprint(examples, settings, getattr(learner, "augment", None), processes)


def trained(learner: Learner, examples: Examples, folder: Path | None) -> Model:
    """From `folder` if it is there. Otherwise it is trained, and saved there."""
    # A forest has no weights to save, and is quick.
    if folder is None or isinstance(learner, ForestLearner):
        return learner.train(examples)
    saved = folder / f"{training_name(learner, examples)}.pt"
    known = saved.exists()
    PartialState().wait_for_everyone()
    model = learner.new_model(examples)
    if known:
        model.load_state_dict(torch.load(saved, map_location="cpu", weights_only=True))
        return model
    learner.fit(model, examples)
    if PartialState().is_main_process:
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), unfinished := saved.with_suffix(".partial"))
        unfinished.replace(saved)
    return model
