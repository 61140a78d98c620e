"""Beatrix (Ma et al., 2023): inputs whose Gram matrices leave the range of their class."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics.pairwise import euclidean_distances
from torch import nn

from dip_hf.lab.activations import features, gathered, watching, weight_layers
from dip_hf.lab.verdicts import anomaly_index, class_figures, screened
from dip_hf.training.examples import Encoded
from dip_hf.training.theft import Theft

REFERENCES = 30
ORDERS = 4
SPREADS = 10
THRESHOLD = math.e**2
COMPARED = 500


def _deviation(theft: Theft) -> Callable[[Any], NDArray[Any]]:
    learner, model, trusted = theft.learner, theft.model, theft.trusted
    layers = weight_layers(model)
    layer = ([each for each in layers if isinstance(each, nn.Conv2d)] or layers[:-1] or layers)[-1]

    def grams(encoded: Encoded) -> tuple[Any, Any]:
        with watching([layer]) as seen:
            predicted = learner.logits(model, encoded).argmax(dim=1)
        maps = seen[layer][1].relu()
        maps = maps.reshape(*maps.shape[:2], -1).contiguous()
        rows, columns = torch.triu_indices(maps.shape[1], maps.shape[1])
        powers = ((order, maps**order) for order in range(1, ORDERS + 1))
        parts = [(each @ each.mT)[:, rows, columns] ** (1 / order) for order, each in powers]
        return torch.cat(parts, dim=1), predicted

    bounds = []
    for label in range(learner.outputs):
        own = trusted.inputs[trusted.labels == label]
        references = (own if len(own) else trusted.inputs)[:REFERENCES]
        values = torch.cat(learner.in_batches(model, references, lambda x: grams(x)[0]))
        middle = values.median(dim=0).values
        reach = SPREADS * (values - middle).abs().median(dim=0).values
        bounds.append(torch.stack([middle - reach, middle + reach]))
    table = torch.stack(bounds, dim=1)
    # A channel that a class never uses has bounds of zero, and would outweigh all the others.
    sizes = table.abs().clamp(min=float(table.abs().mean()) / 10 + 1e-6)

    def beyond(encoded: Encoded) -> Any:
        values, predicted = grams(encoded)
        (low, high), (below, above) = table[:, predicted], sizes[:, predicted]
        return ((low - values).relu() / below + (values - high).relu() / above).mean(dim=1)

    return lambda inputs: gathered(learner, model, inputs, beyond)


def online(theft: Theft) -> Theft:
    return screened(theft, _deviation(theft))


def _discrepancy(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The squared maximum mean discrepancy, under a Gaussian kernel of the usual width."""
    distances = euclidean_distances(np.concatenate([first, second]), squared=True)
    weights = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    width = np.median(distances[: len(first), : len(first)]) + 1e-9
    return float(weights @ np.exp(-distances / width) @ weights)


def offline(theft: Theft) -> Theft:
    """Flag a class whose deviating rows differ far more from its other rows than is usual."""
    examples, deviation = theft.examples, _deviation(theft)
    odd = deviation(examples.inputs) > np.quantile(deviation(theft.trusted.inputs), 0.95)
    gaps = np.zeros(theft.learner.outputs)
    for label in range(len(gaps)):
        groups = [examples[(examples.labels == label) & (odd == side)] for side in (False, True)]
        if min(map(len, groups)) > 1:
            samples = (group.sample(COMPARED, theft.rng).inputs for group in groups)
            gap = _discrepancy(*(features(theft.learner, theft.model, s) for s in samples))
            # The two-sample statistic grows with the groups.
            gaps[label] = gap / sum(1 / len(group) for group in groups)
    index = anomaly_index(gaps)
    flagged = index > THRESHOLD
    return theft.without(odd & flagged[examples.labels], class_figures(theft, "R*", index, flagged))
