"""The one way through a user's data, whether it is a file, a folder, a Dataset or a stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa
from datasets import Dataset, DatasetInfo, Features

from dip_hf.common.errors import DipError
from dip_hf.common.names import Mode
from dip_hf.data.cluster import Runner, one_by_one
from dip_hf.data.edits import Edits
from dip_hf.data.features import features_of, plain_types
from dip_hf.data.parts import Part, Tables, is_large, joined, rows_in_piece, weight
from dip_hf.data.rows import Rows
from dip_hf.data.sample import Sample
from dip_hf.data.sampling import Sampler
from dip_hf.data.wanted import Wanted
from dip_hf.kinds import infer_kind
from dip_hf.kinds.base import Kind
from dip_hf.kinds.fields import with_fields
from dip_hf.kinds.schema import Roles, Schema


class Source(ABC):
    """Training rows that can be sampled, and written again with edits."""

    parts: Sequence[Part]
    is_large: bool
    run: Runner = staticmethod(one_by_one)
    fixed_labels = False
    """True if a row's label is its place, as in class folders."""

    @cached_property
    def table(self) -> pa.Table:
        """Every row, for the jobs that need them all at once."""
        return joined([part.whole() for part in self.parts])

    @cached_property
    def head(self) -> pa.Table:
        """The rows that show the columns: all of them, or the first of large data."""
        if not self.is_large:
            return self.table
        tables = (piece.table for part in self.parts for piece in part.pieces())
        return next(filter(len, tables), pa.table({}))

    @property
    def features(self) -> Features:
        return features_of(self.head.schema)

    @property
    def held_out(self) -> Dataset | None:
        return None

    def other_splits(self) -> Iterator[pa.Table]:
        """The rows that ship unmarked beside the training rows, a piece at a time."""
        return iter(())

    def rough_count(self) -> int:
        """No more rows than the data very likely has."""
        return 0

    def tables(self) -> Iterator[pa.Table]:
        """Every row, a piece at a time."""
        return (plain_types(piece.table) for part in self.parts for piece in part.pieces())

    def kind(self, given: Roles, mode: Mode) -> Kind:
        """What the first rows suggest."""
        if not len(self.head):
            raise DipError("The dataset has no rows.")
        return infer_kind(Schema(self.head, self.features, given), mode)

    def rows(self, kind: Kind) -> Rows:
        return Rows(with_fields(self.table, kind.columns), self.features, kind)

    def sample(self, wanted: Wanted) -> Sample:
        sampler = Sampler.over(len(self.parts), wanted, keeps_all=not self.is_large)
        found = self.run([partial(sampler, part) for part in self.parts])
        return sampler.gathered(found, self.features)

    def as_dataset(self, table: pa.Table | None = None) -> Dataset:
        """The columns that `datasets` can hold."""
        features = Features({name: f for name, f in self.features.items() if f is not None})
        table = self.table if table is None else table
        # Given no fingerprint, `datasets` would hash the whole table.
        return Dataset(
            table.select(list(features)), DatasetInfo(features=features), fingerprint="0"
        )

    @abstractmethod
    def write(self, edits: Edits, destination: Path) -> None:
        """Create `destination`: the same format and layout, changed only by the edits."""


class HeldTable(Source):
    """A source whose rows are one Arrow table, in memory or mapped into it."""

    def __init__(self, table: pa.Table) -> None:
        self.is_large = is_large([weight(table.nbytes, len(table))])
        step = rows_in_piece(table.nbytes, len(table)) if self.is_large else len(table) or 1
        starts = range(0, len(table) or 1, step)
        self.parts = [Tables(lambda: (table.slice(start, step) for start in starts))]
