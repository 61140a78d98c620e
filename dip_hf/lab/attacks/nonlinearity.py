"""NONE (Wang et al., 2022): a backdoor needs a linear region, so reset the neurons that form it."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dip_hf.common.types import Flags
from dip_hf.lab.activations import features, weight_layers
from dip_hf.training.examples import Model
from dip_hf.training.theft import Theft

LINEAR = 0.95
INSPECTED = 0.02
ROUNDS = 3
DEVIATIONS = 3


def _natural_break(values: NDArray[Any], usual_variance: float) -> tuple[float, Flags]:
    """Fisher's criterion at Jenks' break, and the upper values that are far from the lower."""
    ordered = np.sort(values).astype(float)
    below = np.arange(1, len(ordered))
    between = np.square(np.cumsum(ordered - ordered.mean())[:-1]) / (below * below[::-1])
    lower, upper = np.split(ordered, [between.argmax() + 1])
    # A few stray values above a dead neuron's zeros would have the best ratio of all.
    spread = lower.var() + upper.var() + usual_variance / 10 + 1e-9
    fisher = np.square(upper.mean() - lower.mean()) / spread * (len(upper) < len(lower))
    return fisher, values > max(lower[-1], lower.mean() + DEVIATIONS * lower.std())


def _reset(model: Model, fresh: Model, neurons: NDArray[Any]) -> None:
    *earlier, (last, new_last) = zip(weight_layers(model), weight_layers(fresh), strict=True)
    with torch.no_grad():
        last.weight[:, neurons] = new_last.weight[:, neurons].to(last.weight)
        for layer, new in earlier[-1:]:
            if len(layer.weight) == last.weight.shape[1]:
                layer.weight[neurons] = new.weight[neurons].to(layer.weight)


def _suspects(activations: NDArray[Any], labels: NDArray[Any]) -> tuple[Any, Any]:
    """The biased rows, and the compromised neurons."""
    # Few neurons of a small network are always on, so those that split a class count too.
    variance = float(activations.var())
    splits = [
        (*_natural_break(values, variance), rows)
        for label in np.flatnonzero(np.bincount(labels) > 1)
        for rows in [np.flatnonzero(labels == label)]
        for values in activations[rows].T
    ]
    splits.sort(key=lambda split: -split[0])
    dropped, reset = np.zeros(len(labels), bool), (activations > 0).mean(axis=0) >= LINEAR
    for _, biased, rows in splits[: int(INSPECTED * len(reset)) + 1]:
        if biased.any():
            dropped[rows[biased]] = True
            usual = activations[rows[~biased]]
            reset |= activations[rows[biased]].mean(axis=0) > usual.mean(axis=0) + usual.std(axis=0)
    return dropped, np.flatnonzero(reset)


def none(theft: Theft) -> Theft:
    learner, model = theft.learner_with(epochs=1), deepcopy(theft.model)
    examples, kept = theft.examples, np.ones(len(theft.examples), bool)
    for _ in range(ROUNDS):
        left = examples[kept]
        dropped, neurons = _suspects(features(learner, model, left.inputs), left.labels)
        kept[kept] = ~dropped
        _reset(model, learner.new_model(examples), neurons)
        learner.fit(model, examples[kept])
    return theft.without(~kept).then(trained=model)
