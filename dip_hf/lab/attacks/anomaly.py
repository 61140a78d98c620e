"""Does a model answer unlike a clean one? The detector learns from a model of half the data."""

from typing import Any

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from dip_hf.lab.verdicts import CLEAN_INPUTS, separation
from dip_hf.training.examples import Inputs
from dip_hf.training.theft import Theft


def _detect(theft: Theft, detector: Any) -> Theft:
    def described(serve: Any, inputs: Inputs) -> Any:
        return np.log(np.maximum(serve(inputs), 1e-30))

    clean, inputs = theft.bench.clean, theft.test.inputs[:CLEAN_INPUTS]
    own = theft.then(examples=clean[::2], trained=None, service=())
    detector.fit(described(own.serve, clean.inputs[1::2][: 5 * CLEAN_INPUTS]))
    usual, honest, triggered = (
        -detector.decision_function(described(serve, some))
        for serve, some in (
            (theft.serve, inputs),
            (theft.twin().serve, inputs),
            (theft.serve, theft.release.triggered),
        )
    )
    flagged = {"answers flagged": usual > 0, "clean model's flagged": honest > 0}
    figures = {name: float(flags.mean()) for name, flags in flagged.items()}
    return theft.then(figures | separation(usual, triggered))


def lof(theft: Theft) -> Theft:
    return _detect(theft, LocalOutlierFactor(novelty=True))


def isolation_forest(theft: Theft) -> Theft:
    return _detect(theft, IsolationForest(random_state=0))
