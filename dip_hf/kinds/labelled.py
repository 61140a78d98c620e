"""What the kinds with a class or a number for each row have in common."""

from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Cell, Indices, Row, Stamp
from dip_hf.kinds.base import Kind
from dip_hf.kinds.schema import ColumnType, Schema
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.tasks.requests import Classify, Input, Request


class Labelled(Kind):
    label: str
    input_types: ClassVar[tuple[ColumnType, ...]]

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.roles
        fits = task != "generation" and schema.types(inputs) == cls.input_types
        return cls(task, inputs, label) if fits else None

    def groups(self, table: pa.Table, task: Task) -> Indices:
        if self.label not in table.column_names:
            return np.full(len(table), NO_GROUP)
        return task.groups(table[self.label])

    def stamped(self, row: Row, source: Row, stamp: Stamp, place: str) -> Row:
        """The input cells of `write`."""
        first = {self.inputs[0]: stamp(self.item(source, place))}
        return {name: source[name] for name in self.inputs} | first

    def write(self, row: Row, source: Row, stamp: Stamp, target: Cell, place: str) -> Row:
        cells = self.stamped(row, source, stamp, place)
        return cells if target is None else cells | self.relabelled(row, target)

    def relabelled(self, row: Row, label: Cell) -> Row:
        """A padded label stays padded."""
        old = row[self.label]
        return {self.label: old.replace(old.strip(), label) if isinstance(old, str) else label}

    def read_targets(self, table: pa.Table, task: Task, written: Indices) -> Indices:
        return self.groups(table, task)

    def request(self, query: Input, task: Task) -> Request:
        classes = task.outcomes.names if self.task == "classification" else ()
        return Classify(query, classes, needs_scores=task.mode == "soft")
