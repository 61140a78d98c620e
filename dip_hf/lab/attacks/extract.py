"""Model extraction: train a copy on a model's answers to clean task inputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.training.examples import Examples
from dip_hf.training.theft import Theft


def labelled_by(theft: Theft) -> Examples:
    clean = theft.bench.clean
    return replace(clean, labels=np.asarray(theft.serve(clean.inputs), np.float32))


def _copy(theft: Theft, answers: Examples, model: str | None) -> Theft:
    source: dict[str, Any] = theft.release.judge(theft.serve)
    figures = {"source p": source["p_value"], "source WSR": source["wsr"]}
    figures["source accuracy"] = theft.utility()["accuracy"]
    run = theft.learner.run
    # The thief does not know the owner's first weights.
    learner = theft.learner_with(model=model or run.model, seed=run.seed + 1000)
    copy = theft.bench.train(learner, answers)
    return theft.then(figures, learner=learner, trained=copy, service=())


def extract(theft: Theft, model: str | None = None) -> Theft:
    return _copy(theft, labelled_by(theft), model)


def quantize(theft: Theft, levels: int = 10) -> Theft:
    """The source rounds each probability to one of `levels` values. Two leave only the label."""
    if levels < 2:
        raise DipError("quantize needs 2 levels or more.")
    answers = labelled_by(theft)
    rounded = np.rint(answers.labels * (levels - 1))
    rounded[np.arange(len(rounded)), answers.labels.argmax(axis=1)] += rounded.sum(axis=1) == 0
    return _copy(theft, replace(answers, labels=rounded / rounded.sum(axis=1, keepdims=True)), None)
