"""STRIP (Gao et al., 2019): a triggered input keeps its class when it is mixed with clean ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import entropy
from torch import Tensor

from dip_hf.lab.verdicts import screened
from dip_hf.training.examples import Inputs, objects
from dip_hf.training.theft import Theft

MIXES = 20


def _mixed(inputs: Inputs, other: Tensor) -> Inputs:
    if inputs.dtype != object:
        return np.minimum(inputs.astype(np.uint16) + other, 255).astype(np.uint8)
    if isinstance(other, str):
        return objects(f"{text} {other}" for text in inputs)
    return objects((f"{first} {other[0]}", second) for first, second in inputs)


def strip(theft: Theft) -> Theft:
    model, others = theft.model, theft.trusted.inputs[:MIXES]

    def certainty(inputs: Inputs) -> NDArray[Any]:
        answers = (theft.learner.predict(model, _mixed(inputs, other)) for other in others)
        return -np.mean([entropy(each, axis=1) for each in answers], axis=0)

    return screened(theft, certainty)
