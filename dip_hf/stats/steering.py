"""Does each mark's trigger steer the answers toward that mark's targets?

The label fold adds up the targets' cells, and the distribution fold weights them by the
proportions. docs/guarantee.md has the steps. Saved evidence depends on these exact numbers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Scores
from dip_hf.stats.base import Answered, Design, Intervals, Statistic, Table, where_answered
from dip_hf.stats.exact import integer_weights, smallest_p

LEAST_CONFIDENCE = 1e-6
# How closely marks are expected to follow their targets. Any value keeps the test exact.
EXPECTED_CORRELATION = 0.8


class Steering(Statistic):
    def tables(self, answered: Answered, design: Design) -> dict[str, Table]:
        weights = integer_weights(design.shares)
        even = (1,) * len(weights)
        if design.intervals:
            return {
                "distribution": Table(_closeness(answered, design, design.intervals), weights),
                "label": Table(_hits(answered, design, design.intervals), even),
            }

        def summed(scores: Scores) -> Scores:
            if design.probabilities:
                # A lift from 0.1% to 10% is strong evidence, and shows only on a log scale.
                scores = np.log(np.maximum(scores, LEAST_CONFIDENCE) / LEAST_CONFIDENCE)
            return _above_usual(scores, answered, design)

        cells = where_answered(summed, answered.scores)[:, np.asarray(design.options)]
        tables = {"distribution": Table(cells, weights)}
        return tables if weights == even else tables | {"label": Table(cells, even)}

    def floor(self, design: Design) -> float:
        return smallest_p(len(design.options), integer_weights(design.shares), design.marks)


def _by_mark(scores: NDArray[Any], answered: Answered, design: Design) -> Scores:
    return (np.arange(design.marks)[:, None] == answered.marks) @ scores.astype(np.float64)


def _above_usual(scores: NDArray[Any], answered: Answered, design: Design) -> Scores:
    """Sum queries x outcomes by mark, less what the probe draws whatever its trigger.

    The extra 1 in the divisor leaves the signal of a key with one or two marks standing.
    """
    same_probe = np.unique(answered.probes)[:, None] == answered.probes
    usual = same_probe @ scores.astype(np.float64) / (same_probe.sum(axis=1)[:, None] + 1)
    return _by_mark(scores, answered, design) - _by_mark(same_probe.T, answered, design) @ usual


def _hits(answered: Answered, design: Design, intervals: Intervals) -> Scores:
    found = np.searchsorted(intervals.edges, answered.scores, side="right")
    votes = found == np.arange(len(intervals.edges) + 1)
    return _above_usual(votes, answered, design)[:, intervals.runs].sum(axis=2)


def _closeness(answered: Answered, design: Design, intervals: Intervals) -> Scores:
    """How near each mark's mean answer is to each option's mean."""
    scores = answered.scores
    counts = _by_mark(np.ones_like(scores), answered, design)
    if design.marks < 3:
        means = _by_mark(scores, answered, design) / np.maximum(counts, 1)
        return -np.abs(means - intervals.centres) * (counts > 0)
    # Models shrink toward the mean, so compare each mark with the others on the same probes.
    usual = np.array([scores[answered.probes == probe].mean() for probe in answered.probes])
    shifts = _by_mark(scores - usual[:, None], answered, design) / np.maximum(counts, 1)
    distance = _standardised(shifts) - EXPECTED_CORRELATION * _standardised(intervals.centres)
    return -np.square(distance) * (counts > 0)


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = values.std()
    return (values - values.mean()) / spread if spread > 1e-12 else np.zeros_like(values)
