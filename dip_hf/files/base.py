"""What every file format provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from datasets import Dataset, DatasetInfo, Features

from dip_hf.marking.rewrite import Edits
from dip_hf.marking.survey import Survey

MAX_RECORD_CHARACTERS = 16 * 2**20


@dataclass(frozen=True)
class Reading:
    """What the user says about a text file. Whatever is None is worked out from the file."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    header_row: int | None = None
    names: tuple[str, ...] = ()
    """Columns that the user named, which help to find the header."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers read and write large files."""


class Source(ABC):
    """A user's data: its training rows as a table, and a way to write it again with edits."""

    table: pa.Table
    fixed_labels = False
    """True if a row's label is its place, as in class folders."""

    @property
    def data(self) -> pa.Table | Survey:
        """The table, or a way through rows that are too many to hold."""
        return self.table

    @property
    def features(self) -> Features:
        return Features.from_arrow_schema(self.table.schema)

    @property
    def held_out(self) -> Dataset | None:
        return None

    def as_dataset(self, table: pa.Table | None = None) -> Dataset:
        """The columns that `datasets` can hold."""
        features = Features(
            {name: kind for name, kind in self.features.items() if kind is not None}
        )
        table = self.table if table is None else table
        # Given no fingerprint, `datasets` would hash the whole table.
        return Dataset(
            table.select(list(features)), DatasetInfo(features=features), fingerprint="0"
        )

    @abstractmethod
    def write(self, edits: Edits, destination: Path) -> None:
        """Create `destination`: the same format and layout, changed only by the edits."""
