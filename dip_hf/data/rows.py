"""A table of rows of a known kind."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features

from dip_hf.common.names import LABELLED_TASKS
from dip_hf.common.types import Flags, Indices, Item, Row
from dip_hf.data.features import plain_types, table_in, taken
from dip_hf.data.parts import rows_in_piece
from dip_hf.kinds.base import Carrier, Kind
from dip_hf.kinds.cells import array_of, rows_in
from dip_hf.kinds.fields import with_fields
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.tasks.requests import Input


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    features: Features
    kind: Kind

    @staticmethod
    def of(dataset: Dataset, kind: Kind) -> Rows:
        table = with_fields(table_in(dataset), kind.columns)
        return Rows(plain_types(table), dataset.features, kind)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def carrier(self) -> Carrier:
        """The kind, where the mode has made sure that it takes triggers."""
        assert isinstance(self.kind, Carrier)
        return self.kind

    def take(self, indices: Iterable[int], names: Sequence[str] | None = None) -> list[Row]:
        return take_rows(self.table.select(names or self.kind.content), indices)

    def each(self, indices: Indices, names: Sequence[str] | None = None) -> Iterator[Row]:
        """As `take`, but only a piece of the rows is held at a time."""
        return _each_row(self.table.select(names or self.kind.content), indices)

    def items(self, indices: Indices) -> list[Item]:
        """What a trigger or an encoder sees of these rows."""
        rows = self.take(indices, self.kind.inputs)
        return [self.kind.item(row, f"Row {i}") for i, row in zip(indices, rows, strict=True)]

    def inputs(self, indices: Indices) -> list[Input]:
        """What a model sees of them."""
        rows = self.take(indices, self.kind.inputs)
        return [self.kind.example(row, f"Row {i}") for i, row in zip(indices, rows, strict=True)]

    def groups(self, task: Task) -> Indices:
        return self.kind.groups(self.table, task)

    @cached_property
    def has_input(self) -> Flags:
        return self.kind.has_input(self.table)

    @cached_property
    def can_carry(self) -> Flags:
        return self.carrier.can_carry(self.table, self.has_input)

    def is_labelled(self, groups: Indices) -> Flags:
        """All rows, if the task has no labels."""
        return (groups != NO_GROUP) | (self.kind.task not in LABELLED_TASKS)


def take_rows(table: pa.Table, indices: Iterable[int]) -> list[Row]:
    return list(_each_row(table, np.fromiter(indices, np.int64)))


def _each_row(table: pa.Table, rows: Indices) -> Iterator[Row]:
    step = rows_in_piece(table.nbytes, len(table))
    for start in range(0, len(rows), step):
        yield from rows_in(taken(table, rows[start : start + step]))


def table_of(rows: Sequence[Row], like: Rows, names: Iterable[str]) -> pa.Table:
    return pa.table({n: array_of([row[n] for row in rows], like.table[n].type) for n in names})
