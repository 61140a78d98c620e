"""Does a suspect fit the pool rows that the draw left alone better than those that it took?

A mark is a group of like rows, and its options are those rows. Each measure of fit is one fold.
The idea is that of one-run privacy audits (Steinke et al., 2023).
"""

from statistics import NormalDist

import numpy as np

from dip_hf.common.types import Scores
from dip_hf.stats.base import Answered, Design, Statistic, Table
from dip_hf.stats.exact import integer_weights, smallest_p


class Membership(Statistic):
    def tables(self, answered: Answered, design: Design) -> dict[str, Table]:
        weights = integer_weights(design.shares)
        return {
            name: Table(-_beyond_expected(fit, design).reshape(design.marks, -1), weights)
            for name, fit in fit_of_rows(answered, design).items()
        }

    def floor(self, design: Design) -> float:
        return smallest_p(len(design.options), integer_weights(design.shares), design.marks)


def fit_of_rows(answered: Answered, design: Design) -> dict[str, Scores]:
    """For each measure that the answers give, each pool row's mean score, or NaN."""
    size = design.marks * len(design.options)
    rows, fits = answered.marks * len(design.options) + answered.probes, {}
    for name, scores in zip(answered.measures, answered.scores.T, strict=True):
        if (known := ~np.isnan(scores)).any():
            counts = np.bincount(rows[known], minlength=size)
            sums = np.bincount(rows[known], scores[known], size)
            fits[name] = np.where(counts, sums / np.maximum(counts, 1), np.nan)
    return fits


def _normal_scores(values: Scores) -> Scores:
    """By rank, so that no scale of losses or confidences matters. Equal values stay equal."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(values)
    return np.array(list(map(NormalDist().inv_cdf, middles)))[level]


def _beyond_expected(fit: Scores, design: Design) -> Scores:
    """What the key's own predictions leave unexplained. A row without an answer gets 0."""
    assert design.expected is not None
    known, beyond = ~np.isnan(fit), np.zeros(len(fit))
    scores = _normal_scores(fit[known])
    predictors = np.column_stack([np.ones(len(scores)), design.expected[known]])
    left = scores - predictors @ np.linalg.lstsq(predictors, scores)[0]
    beyond[known] = left
    return beyond
