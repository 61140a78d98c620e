"""Changes to rows, and how they go into Arrow tables."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Features, Image

from dip_hf.common.types import Cell, Indices, Row
from dip_hf.data.parts import Excerpt
from dip_hf.data.sample import Sample
from dip_hf.kinds.cells import array_of


@dataclass(frozen=True, repr=False)
class Changes:
    cells: dict[int, Row] = field(default_factory=dict)
    """The new cells of each changed row, by its number."""
    withheld: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """The rows that are left out, in their order."""

    @cached_property
    def _changed(self) -> Indices:
        return np.array(sorted(self.cells), np.int64)

    def within(self, start: int, end: int) -> Changes:
        """Those of a run of rows, counted from its first."""
        first, last = np.searchsorted(self._changed, [start, end])
        cells = {row - start: self.cells[row] for row in self._changed[first:last].tolist()}
        first, last = np.searchsorted(self.withheld, [start, end])
        return Changes(cells, self.withheld[first:last] - start)


@dataclass(frozen=True, repr=False, kw_only=True)
class Edits(Changes):
    """All that a source needs to write a release."""

    sample: Sample
    """The rows that the changes were planned on."""

    def by_part(self) -> list[tuple[Changes, Excerpt]]:
        starts, excerpts = zip(*self.sample.excerpts, strict=True)
        runs = pairwise([*starts, self.sample.total])
        return [(self.within(*run), each) for run, each in zip(runs, excerpts, strict=True)]


def _replaced(column: pa.ChunkedArray, changed: dict[int, Cell]) -> pa.ChunkedArray:
    if pa.types.is_string_view(column.type):
        return _replaced(column.cast(pa.large_string()), changed).cast(column.type)
    order = np.arange(len(column))
    order[list(changed)] = len(column) + np.arange(len(changed))
    new = array_of(list(changed.values()), column.type)
    return pa.chunked_array([*column.chunks, new]).take(order)


class Splicer:
    """Applies changes to any run of rows of `table`."""

    def __init__(self, changes: Changes, table: pa.Table, features: Features) -> None:
        # Without the sample, which a process would get a copy of.
        self.changes = changes.within(0, sys.maxsize)
        self.pictures = [
            name
            for name, feature in features.items()
            if isinstance(feature, Image) and pa.types.is_struct(table.schema.field(name).type)
        ]
        # If only marked rows held bytes, they would stand out; and a path wins over new bytes.
        self.linked = [
            name
            for name in self.pictures
            if pc.struct_field(table.column(name), "bytes").null_count
            > table.column(name).null_count
        ]

    def __call__(self, batch: pa.Table, indices: Sequence[int]) -> pa.Table:
        here = self.changes.within(indices[0], indices[0] + len(batch))
        for place, name in enumerate(batch.column_names):
            column = batch[name]
            if changed := {row: cells[name] for row, cells in here.cells.items() if name in cells}:
                column = _replaced(column, changed)
            if name in self.linked:
                column = Image().embed_storage(column.combine_chunks())
            batch = batch.set_column(place, batch.field(name), column)
        return _without(batch, here.withheld)


def _without(table: pa.Table, rows: Indices) -> pa.Table:
    """By slices, which work for every type. They are copied, or the rows would still be there."""
    if not len(rows):
        return table
    bounds = pairwise([-1, *rows.tolist(), len(table)])
    return pa.concat_tables(table[after + 1 : before] for after, before in bounds).combine_chunks()
