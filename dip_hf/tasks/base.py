"""What every task provides: its options, how a target is written, and how answers are read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dip_hf.common.names import Mode
from dip_hf.common.types import Cell, Flags, Indices, Record, Scores
from dip_hf.stats.base import Design, where_answered

ClassMap = Mapping[str, str | None]
Answer = bool | int | float | str | list[float] | dict[str, float] | None
"""One reply as plain data. None is a failed query."""

NO_GROUP = -1


class Outcomes(Record):
    """What a model can answer: classes, value intervals or words."""

    names: tuple[str, ...]
    values: tuple[tuple[bool | int | float | str, ...], ...]
    """For each class or interval, label values that occur in the data."""
    edges: tuple[float, ...]
    """Regression: where each interval but the first begins."""


NO_OUTCOMES = Outcomes(names=(), values=(), edges=())


@dataclass(frozen=True)
class Task(ABC):
    outcomes: Outcomes
    mode: Mode
    proportions: tuple[float, ...]
    second_word: bool = False
    """Generation: another target follows the row's own."""
    own_words: bool = False
    """Generation: the options are words of the dataset, in any script."""

    @classmethod
    @abstractmethod
    def find_outcomes(
        cls,
        labels: pa.ChunkedArray | None,
        names: Sequence[str],
        unlabelled: Sequence[str] | None = None,
    ) -> Outcomes:
        """List the outcomes of a label column. `names` are those of a ClassLabel, if any.

        `unlabelled` holds the classes that mean no label, if the user has named them.
        """

    @abstractmethod
    def groups(self, labels: pa.ChunkedArray) -> Indices:
        """Each row's outcome, or NO_GROUP for an unlabelled row."""

    @abstractmethod
    def read(self, answers: Sequence[Answer], class_map: ClassMap) -> Scores:
        """One row of scores for each answer. A failed query is a row of NaN."""

    @property
    def width(self) -> int:
        """How many outcomes a mark writes."""
        return 1 if self.mode == "soft" else len(self.proportions)

    @property
    def draw_shares(self) -> tuple[float, ...]:
        """The share of each option that a mark draws."""
        return (1.0,) if self.mode == "soft" else self.proportions

    def options(self, with_room: Sequence[int]) -> tuple[int, ...]:
        """The options, given the outcomes that have room for false labels."""
        return tuple(with_room)

    def written(self, drawn: Sequence[int]) -> tuple[int, ...]:
        """The outcomes that a mark writes, given the options that it drew."""
        return tuple(drawn)

    def design(self, marks: int, options: tuple[int, ...]) -> Design:
        return Design(marks, options, self.draw_shares, self.mode == "soft")

    def spelt(self, target: int, written: Sequence[int], row_id: int) -> Cell:
        """What a row says when it gets `target`, one of those that its mark has `written`."""
        values = self.outcomes.values[target]
        return values[row_id % len(values)]

    def shown(self, scores: Scores) -> Flags:
        """Which outcomes each answer counts as, for WSR and the observed shares."""
        return where_answered(_among_top_two, scores) if self.mode == "soft" else scores > 0


def _among_top_two(scores: Scores) -> Flags:
    second = np.sort(scores, axis=1)[:, -2:-1]
    ties = (scores >= second).sum(axis=1, keepdims=True) > 2
    return np.where(ties, scores > second, scores >= second) & (scores > 0)


def as_probabilities(values: Sequence[float]) -> Scores:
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
