"""Options are runs of adjacent value intervals, as a model predicts the mean of its targets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dip_hf.errors import DipError
from dip_hf.tasks.base import NO_GROUP, Answer, ClassMap, Outcomes, Queried, Task

INTERVALS = 6
VALUES_PER_INTERVAL = 32
# How closely marks are expected to follow their targets. Any value keeps the test exact.
EXPECTED_CORRELATION = 0.8


def _numbers(labels: Any) -> NDArray[np.float64]:
    """NaN for unlabelled rows, which the Hub writes as -1 in a column that is never negative."""
    values = np.array(labels.to_numpy(), np.float64)
    if (values[values < 0] == -1).all():
        values[values == -1] = np.nan
    return np.where(np.isfinite(values), values, np.nan)


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = values.std()
    return (values - values.mean()) / spread if spread > 1e-12 else np.zeros_like(values)


class Regression(Task):
    @classmethod
    def find_outcomes(cls, labels: pa.ChunkedArray | None, names: Sequence[str]) -> Outcomes:
        assert labels is not None
        values = _numbers(labels)
        values = np.sort(values[~np.isnan(values)])
        if not len(values):
            return Outcomes(names=(), values=(), edges=())
        distinct = np.unique(values)
        cuts = values[np.arange(1, INTERVALS) * len(values) // INTERVALS]
        edges = np.setdiff1d(distinct if len(distinct) <= INTERVALS else cuts, values[:1])
        parts = np.split(values, np.searchsorted(values, edges))
        # The middle of each interval: a written value is never an outlier or near an edge.
        spots = np.linspace(0.1, 0.9, VALUES_PER_INTERVAL)
        kind = int if pa.types.is_integer(labels.type) else float
        return Outcomes(
            names=tuple(f"{part[0]:g} to {part[-1]:g}" for part in parts),
            values=tuple(tuple(map(kind, p[(spots * len(p)).astype(int)])) for p in parts),
            edges=tuple(edges.tolist()),
        )

    def groups(self, labels: pa.ChunkedArray) -> NDArray[np.int64]:
        values = _numbers(labels)
        return np.where(np.isnan(values), NO_GROUP, self._interval(values))

    def _interval(self, values: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.searchsorted(self.outcomes.edges, values, side="right")

    @property
    def draw_shares(self) -> tuple[float, ...]:
        return (1.0,)

    def options(self, roomy: Sequence[int]) -> tuple[int, ...]:
        return tuple(i for i in roomy if set(range(i, i + self.width)) <= set(roomy))

    def written(self, drawn: Sequence[int]) -> tuple[int, ...]:
        run = tuple(range(drawn[0], drawn[0] + self.width))
        # The last, usually largest, share goes outward, which spreads the options.
        return run if 2 * drawn[0] + self.width >= len(self.outcomes.names) else run[::-1]

    def read(self, answers: Sequence[Answer], class_map: ClassMap) -> NDArray[np.float64]:
        def number(answer: Any) -> float:
            if isinstance(answer, list | dict):
                if len(answer) != 1:
                    raise DipError("A regression key needs one number for each input.")
                (answer,) = answer.values() if isinstance(answer, dict) else answer
            try:
                return float(answer)
            except (TypeError, ValueError):
                return np.nan

        values = np.array([[number(answer)] for answer in answers])
        return np.where(np.abs(values) < 1e100, values, np.nan)

    def shown(self, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        return self._interval(scores) == np.arange(len(self.outcomes.names))

    def tables(
        self, scores: NDArray[np.float64], queried: Queried, options: Sequence[int]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        runs = np.array([self.written([option]) for option in options])
        hits = queried.table(self.shown(scores))[:, runs].sum(axis=2)
        means = np.array([np.mean(np.array(values, float)) for values in self.outcomes.values])
        centres = means[runs] @ self.proportions
        counts = queried.sum_by_mark(np.ones_like(scores))
        if queried.mark_count < 3:
            answers = queried.sum_by_mark(scores) / np.maximum(counts, 1)
            return hits, -np.abs(answers - centres) * (counts > 0)
        # Models shrink toward the mean, so compare each mark with the others on the same probes.
        probe_means = [scores[queried.probes == probe].mean() for probe in queried.probes]
        shifts = queried.sum_by_mark(scores - np.array(probe_means)[:, None]) / np.maximum(
            counts, 1
        )
        distance = _standardised(shifts) - EXPECTED_CORRELATION * _standardised(centres)
        return hits, -np.square(distance) * (counts > 0)
