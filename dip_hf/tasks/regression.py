"""Options are runs of adjacent value intervals, as a model predicts the mean of its targets."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Flags, Indices, Scores
from dip_hf.stats.base import Design, Intervals
from dip_hf.tasks.base import NO_GROUP, NO_OUTCOMES, Answer, ClassMap, Outcomes, Task

INTERVALS = 6
VALUES_PER_INTERVAL = 32


def _numbers(labels: pa.ChunkedArray) -> Scores:
    """NaN for unlabelled rows, which the Hub writes as -1 in a column that is never negative."""
    values = np.array(labels.to_numpy(), np.float64)
    if (values[values < 0] == -1).all():
        values[values == -1] = np.nan
    return np.where(np.isfinite(values), values, np.nan)


class Regression(Task):
    @classmethod
    def find_outcomes(
        cls,
        labels: pa.ChunkedArray | None,
        names: Sequence[str],
        unlabelled: Sequence[str] | None = None,
    ) -> Outcomes:
        assert labels is not None
        values = _numbers(labels)
        values = np.sort(values[~np.isnan(values)])
        if not len(values):
            return NO_OUTCOMES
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

    def groups(self, labels: pa.ChunkedArray) -> Indices:
        values = _numbers(labels)
        return np.where(np.isnan(values), NO_GROUP, self._interval(values))

    def _interval(self, values: Scores) -> Indices:
        return np.searchsorted(self.outcomes.edges, values, side="right")

    @property
    def draw_shares(self) -> tuple[float, ...]:
        return (1.0,)

    def options(self, with_room: Sequence[int]) -> tuple[int, ...]:
        return tuple(i for i in with_room if set(range(i, i + self.width)) <= set(with_room))

    def written(self, drawn: Sequence[int]) -> tuple[int, ...]:
        run = tuple(range(drawn[0], drawn[0] + self.width))
        # The last, usually largest, share goes outward, which spreads the options.
        return run if 2 * drawn[0] + self.width >= len(self.outcomes.names) else run[::-1]

    def read(self, answers: Sequence[Answer], class_map: ClassMap) -> Scores:
        def number(answer: Answer) -> float:
            if isinstance(answer, list | dict):
                if len(answer) != 1:
                    raise DipError("A regression key needs one number for each input.")
                (answer,) = answer.values() if isinstance(answer, dict) else answer
            try:
                return np.nan if answer is None else float(answer)
            except ValueError:
                return np.nan

        values = np.array([[number(answer)] for answer in answers])
        return np.where(np.abs(values) < 1e100, values, np.nan)

    def shown(self, scores: Scores) -> Flags:
        return self._interval(scores) == np.arange(len(self.outcomes.names))

    def design(self, marks: int, options: tuple[int, ...]) -> Design:
        runs = np.array([self.written([option]) for option in options])
        means = np.array([np.mean(np.array(values, float)) for values in self.outcomes.values])
        intervals = Intervals(self.outcomes.edges, runs, means[runs] @ self.proportions)
        return Design(marks, options, self.draw_shares, intervals=intervals)
