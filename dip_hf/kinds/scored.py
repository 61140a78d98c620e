"""What the kinds have in common that no trigger suits, and that a known head of a model scores."""

from abc import abstractmethod
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.types import Cell, Flags, Row
from dip_hf.kinds.cells import rows_in
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.record import AnyRow
from dip_hf.kinds.schema import Schema
from dip_hf.media.text import flags
from dip_hf.tasks.requests import Input


class Scored(AnyRow):
    """Each of its inputs has a role by its place."""

    access = "its weights, or else its loss on each row"

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        inputs = None if any(schema.given) else cls.roles(schema)
        return cls("other", inputs, None) if inputs else None

    @classmethod
    @abstractmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        """The inputs, if the columns are of this kind."""

    @abstractmethod
    def passage(self, row: Row) -> tuple[Input, str]:
        """The row's words, by which hard rows are chosen. Without text, it is not asked about."""

    @property
    def worded(self) -> tuple[str, ...]:
        """The columns that `passage` reads."""
        return self.inputs

    def cells(self, row: Row) -> list[Cell]:
        return [row[name] for name in self.inputs]

    def can_pool(self, table: pa.Table) -> Flags:
        rows = rows_in(table.select(self.worded))
        usable = (None not in row.values() and self.passage(row)[1].strip() for row in rows)
        filled = [flags(pc.is_valid(table[name])) for name in self.inputs]
        return np.logical_and.reduce([np.fromiter(map(bool, usable), bool), *filled])


class ScoredFile(Scored):
    """The first input is a picture or a recording, and the second says what it holds."""

    @property
    def worded(self) -> tuple[str, ...]:
        return self.inputs[1:]
