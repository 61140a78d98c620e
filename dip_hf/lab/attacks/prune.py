"""L1 unstructured pruning, and the same followed by retraining (Liu et al., 2018)."""

from copy import deepcopy
from typing import Any

import torch
from torch.nn.utils import prune as pruning

from dip_hf.common.errors import DipError
from dip_hf.lab.activations import weight_layers
from dip_hf.lab.attacks.extract import labelled_by
from dip_hf.training.examples import Model
from dip_hf.training.theft import Theft


def _masked(theft: Theft, share: float) -> Any:
    if not 0 < share < 1:
        raise DipError("The share of weights to prune must be above 0 and below 1.")
    model = deepcopy(theft.model).to(memory_format=torch.contiguous_format)
    weights = [(layer, "weight") for layer in weight_layers(model)]
    pruning.global_unstructured(weights, pruning.L1Unstructured, amount=share)
    return model


def _with(theft: Theft, model: Model) -> Theft:
    for layer in weight_layers(model):
        pruning.remove(layer, "weight")
    return theft.then(trained=model)


def prune(theft: Theft, share: float = 0.8) -> Theft:
    return _with(theft, _masked(theft, share))


def fine_prune(theft: Theft, share: float = 0.8) -> Theft:
    """The unpruned model labels the clean inputs, and pruned weights stay zero."""
    model = _masked(theft, share)
    theft.learner.fit(model, labelled_by(theft))
    return _with(theft, model)
