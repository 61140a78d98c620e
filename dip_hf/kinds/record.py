"""Rows of any layout. They can be withheld, and a model's loss on them can be compared."""

from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.errors import DipError
from dip_hf.common.types import Flags, Indices
from dip_hf.kinds.base import Kind
from dip_hf.kinds.columns import without_ids
from dip_hf.kinds.schema import Schema
from dip_hf.media.text import flags
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.tasks.other import ONLY_LOSSES
from dip_hf.tasks.requests import Input, Request


class AnyRow(Kind):
    name = "record"
    title: ClassVar[str] = "rows of any task"
    medium = "record"
    access = "its loss on each row"

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.given
        if task != "other" and (task or inputs or label):
            return None
        return cls("other", inputs or without_ids(schema.names), None)

    def has_input(self, table: pa.Table) -> Flags:
        return np.logical_or.reduce([flags(pc.is_valid(table[name])) for name in self.inputs])

    def groups(self, table: pa.Table, task: Task) -> Indices:
        return np.full(len(table), NO_GROUP)

    def request(self, query: Input, task: Task) -> Request:
        raise DipError(ONLY_LOSSES)
