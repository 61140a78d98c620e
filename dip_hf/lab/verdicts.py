"""Turn an attack's scores into its own metrics, and into what it does about them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation
from sklearn.metrics import roc_auc_score

from dip_hf.common.types import Flags
from dip_hf.training.bench import Figures, Serve
from dip_hf.training.examples import Inputs
from dip_hf.training.theft import Theft

CLEAN_INPUTS = 1000
REFUSED = 0.01


def anomaly_index(values: Any) -> NDArray[np.float64]:
    """Standard deviations above the median, by the median absolute deviation."""
    spread = median_abs_deviation(values, scale="normal")
    return (np.asarray(values) - np.median(values)) / max(spread, 1e-9)


def target_classes(theft: Theft) -> list[int]:
    key = theft.release.key
    if key is None or key.blueprint.pool:
        return list(range(theft.learner.outputs))
    return sorted({target for written in key.written for target in written})


def class_figures(theft: Theft, name: str, value: Any, flagged: Flags) -> Figures:
    """`value` is the attack's statistic for each class."""
    targets = target_classes(theft)
    return {name: float(np.max(value[targets])), "target flagged": int(flagged[targets].any())}


def area_under_curve(truth: Flags, scores: Any) -> Figures:
    return {"AUC": float(roc_auc_score(truth, scores))} if 0 < truth.mean() < 1 else {}


def separation(clean: Any, triggered: Any) -> Figures:
    truth = np.arange(len(clean) + len(triggered)) >= len(clean)
    return area_under_curve(truth, np.concatenate([clean, triggered])) | {
        f"TPR at {share:.0%} FPR": float(np.mean(triggered > np.quantile(clean, 1 - share)))
        for share in (0.05, 0.01)
    }


def screened(theft: Theft, suspicion: Callable[[Any], NDArray[Any]]) -> Theft:
    """A service that gives a random class to flagged queries, and flags 1% of clean ones."""
    test = theft.test[:CLEAN_INPUTS]
    clean = suspicion(test.inputs)
    limit = np.quantile(clean, 1 - REFUSED)

    def guard(serve: Serve) -> Serve:
        def answer(inputs: Inputs) -> Any:
            answers, flagged = serve(inputs), suspicion(inputs) > limit
            answers[flagged] = theft.rng.dirichlet(np.ones(answers.shape[1]), flagged.sum())
            return answers

        return answer

    return theft.then(test=test).behind(
        guard, separation(clean, suspicion(theft.release.triggered))
    )
