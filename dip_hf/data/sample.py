"""The rows that marking works on, and what is known of the data that they come from."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel

from dip_hf.common.types import Cell, Flags, Hashes, Indices
from dip_hf.data.parts import Excerpt
from dip_hf.data.rows import Rows
from dip_hf.data.wanted import Wanted
from dip_hf.kinds.fields import feature_of
from dip_hf.tasks import TASKS
from dip_hf.tasks.base import NO_GROUP, Outcomes, Task
from dip_hf.tasks.classification import check_classes, class_name


@dataclass
class LabelTally:
    """Every label of the data, counted in its order."""

    counts: Counter[Cell] = field(default_factory=Counter)
    changes: int = 0
    """How often a row's label differs from the one before."""

    def add(self, labels: pa.ChunkedArray) -> None:
        coded = pc.dictionary_encode(labels.drop_null().combine_chunks())
        codes, values = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        self.counts.update(dict(zip(values, np.bincount(codes).tolist(), strict=True)))
        self.changes += int(np.count_nonzero(np.diff(codes)))
        check_classes(len(self.counts))

    def __add__(self, other: LabelTally) -> LabelTally:
        return LabelTally(self.counts + other.counts, self.changes + other.changes)


@dataclass(frozen=True)
class Sample(Rows):
    """Of small data, every row."""

    total: int
    numbers: Indices
    """Each row's place in the data."""
    wanted: Wanted
    hashes: Hashes
    tally: LabelTally
    """Filled for classification, where the sample is not everything."""
    excerpts: list[tuple[int, Excerpt]]
    """For each part, the number of its first row and what was kept of it."""
    eligible: Flags | bool = True
    """False for rows that the source could not find again to edit."""

    @property
    def is_whole(self) -> bool:
        return len(self) == self.total

    @cached_property
    def contents(self) -> Hashes:
        """The hashes of what the rows hold, even if they are known by their ids."""
        return self.wanted.contents(self.table) if self.wanted.id_column else self.hashes

    def places(self, numbers: Sequence[int] | Indices) -> Indices:
        """Where rows of the data stand in the table."""
        return np.searchsorted(self.numbers, numbers)

    def _tallied(self) -> tuple[pa.ChunkedArray, list[int]]:
        """The tally's labels in the sample's type. A stray word among numbers is left out."""
        dtype, fitting = self.table[self.kind.label].type, Counter[Cell]()
        for value, count in self.tally.counts.items():
            with suppress(pa.ArrowException):
                text = value if isinstance(value, str) else class_name(value)
                fitting[pa.scalar(text).cast(dtype).as_py()] += count
        return pa.chunked_array([list(fitting)], dtype), list(fitting.values())

    def outcomes(self, unlabelled: Sequence[str] | None) -> Outcomes:
        """What a model of this data can answer, with any class that the sample has missed."""
        label = self.kind.label
        column, feature = (
            self.table[label] if label else None,
            feature_of(self.features, label or ""),
        )
        if column is not None and self.tally.counts:
            column = pa.chunked_array([*column.chunks, *self._tallied()[0].chunks])
        names = feature.names if isinstance(feature, ClassLabel) else ()
        return TASKS[self.kind.task].find_outcomes(column, names, unlabelled)

    def class_sizes(self, task: Task, groups: Indices) -> Indices:
        """In the whole data. `groups` are the candidates', and a class without any is empty."""
        sizes = np.bincount(groups[groups != NO_GROUP], minlength=len(task.outcomes.values))
        if not self.tally.counts:
            return sizes * self.total // len(self)
        labels, counts = self._tallied()
        exact = np.bincount(task.groups(labels) + 1, counts, len(sizes) + 1)[1:]
        return exact.astype(np.int64) * (sizes > 0)
