"""What the kinds with a class or a number for each row have in common."""

from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from dip_hf.common.names import LABELLED_TASKS
from dip_hf.common.types import Cell, Indices, Row, Stamp
from dip_hf.kinds.base import Carrier, Kind
from dip_hf.kinds.columns import ColumnType
from dip_hf.kinds.schema import Schema
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.tasks.requests import Classify, Input, Request


class Labelled(Kind):
    label: str
    access = "its labels, confidences or numbers, or its losses"

    def groups(self, table: pa.Table, task: Task) -> Indices:
        if self.label not in table.column_names:
            return np.full(len(table), NO_GROUP)
        return task.groups(table[self.label])

    def relabelled(self, row: Row, label: Cell) -> Row:
        """A padded label stays padded."""
        old = row[self.label]
        return {self.label: old.replace(old.strip(), label) if isinstance(old, str) else label}

    def request(self, query: Input, task: Task) -> Request:
        classes = task.outcomes.names if self.task == "classification" else ()
        return Classify(query, classes, needs_scores=task.mode == "soft")


class LabelledCarrier(Labelled, Carrier):
    input_types: ClassVar[tuple[ColumnType, ...]]

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.roles
        fits = task in LABELLED_TASKS and schema.types(inputs) == cls.input_types
        return cls(task, inputs, label) if fits else None

    def stamped(self, row: Row, source: Row, stamp: Stamp, place: str) -> Row:
        """The input cells of `write`."""
        first = {self.inputs[0]: stamp(self.item(source, place))}
        return {name: source[name] for name in self.inputs} | first

    def write(self, row: Row, source: Row, stamp: Stamp, target: Cell, place: str) -> Row:
        cells = self.stamped(row, source, stamp, place)
        return cells if target is None else cells | self.relabelled(row, target)

    def read_targets(self, table: pa.Table, task: Task, written: Indices) -> Indices:
        return self.groups(table, task)
