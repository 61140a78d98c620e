"""What attacks read from inside a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax
from torch import nn

from dip_hf.training.examples import Encoded, Inputs, Model
from dip_hf.training.supervised import Supervised

MOST_LAYERS = 6


def weight_layers(model: Model) -> list[Any]:
    return [layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]


@contextmanager
def watching(layers: list[Any]) -> Iterator[dict[Any, tuple[Any, Any]]]:
    """A table that holds each layer's latest input and output."""
    seen: dict[Any, tuple[Any, Any]] = {}

    def note(layer: Any, inputs: Inputs, output: Any) -> None:
        seen[layer] = inputs[0], output

    hooks = [layer.register_forward_hook(note) for layer in layers]
    try:
        yield seen
    finally:
        for hook in hooks:
            hook.remove()


def logits_and_features(learner: Supervised, model: Model, encoded: Encoded) -> tuple[Any, Any]:
    """The features are what the last layer reads."""
    last = weight_layers(model)[-1]
    with watching([last]) as seen:
        return learner.logits(model, encoded), seen[last][0]


def gathered(
    learner: Supervised, model: Model, inputs: Inputs, read: Callable[[Any], Any]
) -> NDArray[Any]:
    return torch.cat(learner.in_batches(model, inputs, read)).cpu().numpy()


def features(learner: Supervised, model: Model, inputs: Inputs) -> NDArray[Any]:
    return gathered(learner, model, inputs, lambda x: logits_and_features(learner, model, x)[1])


def layer_outputs(learner: Supervised, model: Model, inputs: Inputs) -> list[NDArray[Any]]:
    """Rows x values for a few layers, from the first to the last."""
    layers = weight_layers(model)
    layers = layers[::-1][:: -(-len(layers) // MOST_LAYERS)][::-1]

    def read(encoded: Encoded) -> list[Any]:
        with watching(layers) as seen:
            learner.logits(model, encoded)
        # The number of tokens differs between batches.
        outputs = (seen[layer][1] for layer in layers)
        return [(each.mean(dim=1) if each.ndim == 3 else each).flatten(1) for each in outputs]

    parts = zip(*learner.in_batches(model, inputs, read), strict=True)
    return [torch.cat(part).cpu().numpy() for part in parts]


def losses(learner: Supervised, model: Model, examples: Any) -> NDArray[Any]:
    """In double precision, which tells the easiest rows apart."""
    logits = gathered(learner, model, examples.inputs, partial(learner.logits, model))
    return -log_softmax(logits.astype(float), axis=1)[np.arange(len(examples)), examples.labels]
