"""SCAn (Tang et al., 2021): is a class's representation one identity, or a mixture of two?"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.covariance import ShrunkCovariance

from dip_hf.common.types import Flags
from dip_hf.lab.activations import features
from dip_hf.lab.verdicts import anomaly_index, class_figures
from dip_hf.training.theft import Theft

THRESHOLD = math.e**2


def _untangled(points: NDArray[Any]) -> tuple[float, Flags]:
    """The gain in likelihood from a second identity, and the rows of the smaller one.

    Variation has been whitened, where the paper's iteration is two-means.
    """
    split = KMeans(2, n_init=10, random_state=0).fit(points)
    gain = np.square(points - points.mean(axis=0)).sum() - split.inertia_
    return float(gain), split.labels_ == np.bincount(split.labels_, minlength=2).argmin()


def scan(theft: Theft) -> Theft:
    model, learner, trusted, examples = theft.model, theft.learner, theft.trusted, theft.examples
    variation = features(learner, model, trusted.inputs)
    for label in np.unique(trusted.labels):
        variation[trusted.labels == label] -= variation[trusted.labels == label].mean(axis=0)
    precision = ShrunkCovariance(shrinkage=0.01).fit(variation.astype(float)).precision_
    points = features(learner, model, examples.inputs) @ np.linalg.cholesky(precision)
    gains, second = np.zeros(learner.outputs), np.zeros(len(examples), bool)
    for label in np.flatnonzero(np.bincount(examples.labels) > 1):
        rows = examples.labels == label
        gains[label], second[rows] = _untangled(points[rows])
    index = anomaly_index(gains)
    flagged = index > THRESHOLD
    return theft.without(
        second & flagged[examples.labels], class_figures(theft, "J*", index, flagged)
    )
