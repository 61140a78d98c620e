"""A label, and any number of columns that a model predicts it from."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.names import LABELLED_TASKS
from dip_hf.common.types import Cell, Flags, Row
from dip_hf.kinds.cells import as_json
from dip_hf.kinds.columns import without_ids
from dip_hf.kinds.labelled import Labelled
from dip_hf.kinds.schema import Schema
from dip_hf.media.text import flags


class Tabular(Labelled):
    name = "table"
    medium = "record"

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.given
        if task not in (None, *LABELLED_TASKS) or not schema.is_tabular:
            return None
        if (label := label or schema.label(task, inputs)) is None:
            return None
        inputs = inputs or tuple(name for name in schema.names if name != label)
        if (task := task or schema.task(label)) not in LABELLED_TASKS or not inputs:
            return None
        schema.check_label(task, label)
        return cls(task, inputs, label)

    @property
    def content(self) -> tuple[str, ...]:
        return without_ids(self.inputs)

    def has_input(self, table: pa.Table) -> Flags:
        return np.logical_or.reduce([flags(pc.is_valid(table[name])) for name in self.content])

    def stored(self, query: Row) -> Cell:
        return {name: as_json(cell) for name, cell in query.items()}

    def item(self, row: Row, place: str) -> Row:
        return {name: row[name] for name in self.inputs}
