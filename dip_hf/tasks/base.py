"""What every task provides: its options, how a target is written, and how answers are read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

TaskName = Literal["classification", "regression", "generation"]
Mode = Literal["hard", "soft"]
ClassMap = Mapping[str, str | None]
Answer = bool | int | float | str | list[float] | dict[str, float] | None
"""One reply as plain data. None is a failed query."""

NO_GROUP = -1
LEAST_CONFIDENCE = 1e-6


class Record(BaseModel):
    """Frozen plain data. Errors never quote the input, which may be a secret."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False
    )


class Outcomes(Record):
    """What a model can answer: classes, value intervals or words."""

    names: tuple[str, ...]
    values: tuple[tuple[bool | int | float | str, ...], ...]
    """For each class or interval, label values that occur in the data."""
    edges: tuple[float, ...]
    """Regression: where each interval but the first begins."""


@dataclass(frozen=True)
class Queried:
    """Which mark each answer belongs to, and which probe carried the trigger."""

    marks: NDArray[np.int64]
    probes: NDArray[np.int64]
    mark_count: int

    def sum_by_mark(self, scores: NDArray[Any]) -> NDArray[np.float64]:
        return (np.arange(self.mark_count)[:, None] == self.marks) @ scores.astype(np.float64)

    def table(self, scores: NDArray[Any]) -> NDArray[np.float64]:
        """Sum queries x outcomes by mark, less what the probe draws whatever its trigger.

        The extra 1 in the divisor leaves the signal of a key with one or two marks standing.
        """
        same_probe = np.unique(self.probes)[:, None] == self.probes
        usual = same_probe @ scores.astype(np.float64) / (same_probe.sum(axis=1)[:, None] + 1)
        return self.sum_by_mark(scores) - self.sum_by_mark(same_probe.T) @ usual


@dataclass(frozen=True)
class Task(ABC):
    outcomes: Outcomes
    mode: Mode
    proportions: tuple[float, ...]

    @classmethod
    @abstractmethod
    def find_outcomes(cls, labels: pa.ChunkedArray | None, names: Sequence[str]) -> Outcomes:
        """List the outcomes of a label column. `names` are those of a ClassLabel, if any."""

    @abstractmethod
    def groups(self, labels: pa.ChunkedArray) -> NDArray[np.int64]:
        """Each row's outcome, or NO_GROUP for an unlabelled row."""

    @abstractmethod
    def read(self, answers: Sequence[Answer], class_map: ClassMap) -> NDArray[np.float64]:
        """One row of scores for each answer. A failed query is a row of NaN."""

    @property
    def width(self) -> int:
        """How many outcomes a mark writes."""
        return 1 if self.mode == "soft" else len(self.proportions)

    @property
    def draw_shares(self) -> tuple[float, ...]:
        """The share of each option that a mark draws."""
        return (1.0,) if self.mode == "soft" else self.proportions

    def options(self, roomy: Sequence[int]) -> tuple[int, ...]:
        """The options, given the outcomes that have room for false labels."""
        return tuple(roomy)

    def written(self, drawn: Sequence[int]) -> tuple[int, ...]:
        """The outcomes that a mark writes, given the options that it drew."""
        return tuple(drawn)

    def tables(
        self, scores: NDArray[np.float64], queried: Queried, options: Sequence[int]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The marks x options tables of the label fold and of the distribution fold."""

        def summed(some: NDArray[np.float64]) -> NDArray[np.float64]:
            if self.mode == "soft":
                # A lift from 0.1% to 10% is strong evidence, and shows only on a log scale.
                some = np.log(np.maximum(some, LEAST_CONFIDENCE) / LEAST_CONFIDENCE)
            return queried.table(some)

        table = _where_answered(summed, scores)[:, np.asarray(options)]
        return table, table

    def shown(self, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which outcomes each answer counts as, for WSR and the observed shares."""
        return _where_answered(_among_top_two, scores) if self.mode == "soft" else scores > 0


def _where_answered(work: Callable[[Any], Any], scores: NDArray[np.float64]) -> NDArray[Any]:
    """Most words of a long list are in no answer. Their columns are skipped, and stay zero."""
    used = np.asarray(scores.any(axis=0))
    used[:2] = True
    part = work(scores[:, used])
    whole = np.zeros((len(part), len(used)), part.dtype)
    whole[:, used] = part
    return whole


def _among_top_two(scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    second = np.sort(scores, axis=1)[:, -2:-1]
    ties = (scores >= second).sum(axis=1, keepdims=True) > 2
    return np.where(ties, scores > second, scores >= second) & (scores > 0)


def as_probabilities(values: Sequence[float]) -> NDArray[np.float64]:
    """Probabilities as they are; logits through a softmax."""
    row = np.asarray(values, np.float64)
    if row.min() < 0 or row.max() > 1 + 1e-6:
        row = np.exp(row - row.max())
        return row / row.sum()
    return row


def token_chances(tokens: dict[str, float]) -> dict[str, float]:
    """Next-token probabilities as they are; log-probabilities raised to probabilities."""
    if min(tokens.values()) >= 0:
        return tokens
    return {token: float(np.exp(min(value, 0.0))) for token, value in tokens.items()}
