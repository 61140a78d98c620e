"""What a statistic is, and all that it is told. Nothing here holds a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Indices, Scores


@dataclass(frozen=True)
class Intervals:
    """Regression: the values that each option stands for."""

    edges: tuple[float, ...]
    runs: Indices
    """Options x the intervals that each one writes."""
    centres: Scores
    """The mean value that each option writes."""


@dataclass(frozen=True)
class Design:
    """What was settled before the draw."""

    marks: int
    options: tuple[int, ...]
    """The outcome behind each option."""
    shares: tuple[float, ...]
    """One for each option that a mark draws."""
    probabilities: bool = False
    """The scores are confidences, not votes."""
    intervals: Intervals | None = None
    expected: Scores | None = None
    """Silent marks: for each pool row, numbers that predict how well any model fits it."""


@dataclass(frozen=True)
class Answered:
    """A row of scores for each answered query, with the query's mark and probe."""

    scores: Scores
    marks: Indices
    probes: Indices
    """For a silent mark, the place of the query's row in its group."""
    measures: tuple[str, ...] = ()
    """Silent marks: what each column of scores measures. NaN is a query of another measure."""


class Table(NamedTuple):
    cells: Scores
    """Marks x options: how well the answers fit each option."""
    weights: tuple[int, ...]
    """One for each option that a mark draws."""


class Statistic(ABC):
    @abstractmethod
    def tables(self, answered: Answered, design: Design) -> dict[str, Table]:
        """One table for each fold, by name."""

    @abstractmethod
    def floor(self, design: Design) -> float:
        """The smallest p-value that any answers can give."""


def where_answered(work: Callable[[Scores], NDArray[Any]], scores: Scores) -> NDArray[Any]:
    """Most words of a long list are in no answer. Their columns are skipped, and stay zero."""
    used = np.asarray(scores.any(axis=0))
    used[:2] = True
    part = work(scores[:, used])
    whole = np.zeros((len(part), len(used)), part.dtype)
    whole[:, used] = part
    return whole
