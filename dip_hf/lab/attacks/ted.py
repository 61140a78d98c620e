"""TED (Mo et al., 2024): a triggered input joins its class late in the network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import ShrunkCovariance
from sklearn.metrics.pairwise import euclidean_distances

from dip_hf.lab.activations import layer_outputs
from dip_hf.lab.verdicts import screened
from dip_hf.training.examples import Inputs
from dip_hf.training.theft import Theft

REFERENCES = 1000


def ted(theft: Theft) -> Theft:
    learner, model, inputs = theft.learner, theft.model, theft.trusted.inputs[: 2 * REFERENCES]
    references, calibration = inputs[::2], inputs[1::2]
    known = layer_outputs(learner, model, references)
    classes = learner.predict(model, references).argmax(axis=1)

    def ranks(some: Inputs) -> NDArray[Any]:
        """For each layer, how many references are nearer than the first of the predicted class."""
        alike = learner.predict(model, some).argmax(axis=1)[:, None] == classes
        layers = map(euclidean_distances, layer_outputs(learner, model, some), known, strict=True)
        nearer = [d < np.where(alike, d, np.inf).min(axis=1, keepdims=True) for d in layers]
        return np.sum(nearer, axis=2).T

    # The paper's outlier score from principal components is a Mahalanobis distance.
    # On easy data every clean rank is 0, and without any spread no query could stand out.
    clean = ranks(calibration)
    usual = ShrunkCovariance().fit(clean + np.random.default_rng(0).normal(0, 1e-3, clean.shape))
    return screened(theft, lambda some: usual.mahalanobis(ranks(some)))
