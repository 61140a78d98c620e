"""Files that are read a piece at a time: once to plan, and once to write."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dip_hf.files.arrow import parquet_file, write_groups
from dip_hf.files.base import MAX_RECORD_CHARACTERS, Reading
from dip_hf.files.records import RecordFile, Stretch
from dip_hf.files.text import decoded, is_zipped, write_patched
from dip_hf.marking import survey
from dip_hf.marking.columns import features_of
from dip_hf.marking.rewrite import Edits, Splicer
from dip_hf.marking.rows import Indices, plain_types
from dip_hf.marking.survey import Kept, Part, Piece

USUAL_COMPRESSION = 4
PIECES_IN_GROUP = 4


@dataclass(frozen=True)
class FilePart(Part):
    path: Path

    @abstractmethod
    def weight(self) -> int: ...

    @abstractmethod
    def write(self, kept: Kept, edits: Edits, destination: Path) -> None:
        """`edits` counts rows from the start of this file, and names only rows of `kept`."""


@dataclass(frozen=True)
class ParquetPart(FilePart):
    def weight(self) -> int:
        with parquet_file(self.path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            return sum(survey.weight(group.total_byte_size, group.num_rows) for group in groups)

    def _tables(self, file: Any) -> Iterator[pa.Table]:
        """The row groups. Large ones come in several tables."""
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            rows = PIECES_IN_GROUP * survey.rows_in_piece(group.total_byte_size, group.num_rows)
            for batch in file.iter_batches(rows, [number]):
                yield pa.Table.from_batches([batch], file.schema_arrow)

    def pieces(self) -> Iterator[Piece]:
        with parquet_file(self.path) as file:
            for table in map(plain_types, self._tables(file)):
                yield Piece(table, table.take)

    def write(self, kept: Kept, edits: Edits, destination: Path) -> None:
        with parquet_file(self.path) as file:
            schema = file.schema_arrow
            sample = kept.excerpt if len(kept.numbers) else schema.empty_table()
            splicer = Splicer(edits, sample, features_of(schema))
            write_groups(self._tables(file), schema, file.metadata, splicer, destination)


def _excerpt(records: RecordFile, start: int, rows: Indices) -> pa.Table:
    raw = pa.array([records.text[a:b] for a, b in records.spans[rows].tolist()], pa.large_string())
    return pa.table({"start": start + records.spans[rows, 0], "raw": raw})


@dataclass(frozen=True)
class TextPart(FilePart):
    """Each stretch of the file goes through the reader of small files."""

    kind: type[RecordFile]
    reading: Reading

    def weight(self) -> int:
        return self.path.stat().st_size * (USUAL_COMPRESSION if is_zipped(self.path) else 1)

    def _stretches(self) -> Iterator[tuple[RecordFile, int]]:
        """The records of each stretch, and the place of its first character in the file."""
        pending, start, lines, head = "", 0, 0, None
        for block in chain(decoded(self.path, self.reading, survey.PIECE_BYTES), [None]):
            pending += block or ""
            cut = pending.rfind("\n") + 1 or pending.rfind("\r", 0, -1) + 1
            text = pending if block is None else pending[:cut]
            records = self.kind(self.path, self.reading, Stretch(text, lines, head, block is None))
            if not len(records.spans):
                if len(pending) > MAX_RECORD_CHARACTERS:
                    # Read as an ending, it shows what is wrong with it.
                    self.kind(self.path, self.reading, Stretch(pending, lines, head, True))
                    raise records.too_long(1)
                continue
            yield records, start
            used, head = records.used, head or records
            lines += pending.count("\n", 0, used)
            pending, start = pending[used:], start + used

    def pieces(self) -> Iterator[Piece]:
        for records, start in self._stretches():
            yield Piece(records.table, partial(_excerpt, records, start))

    def _reread(self, excerpt: pa.Table) -> RecordFile:
        text = "".join(raw + self.kind.ENDING for raw in excerpt["raw"].to_pylist())
        head, _ = next(self._stretches())
        return self.kind(self.path, self.reading, Stretch(text, 0, head, True))

    def table_of(self, excerpt: pa.Table) -> pa.Table:
        return self._reread(excerpt).table if len(excerpt) else pa.table({})

    def write(self, kept: Kept, edits: Edits, destination: Path) -> None:
        patches = []
        if edits:
            records, starts = self._reread(kept.excerpt), kept.excerpt["start"].to_numpy()
            rows = sorted(edits)
            patches = [
                (starts.item(at), records.raw(at), records.patched(at, edits[row]))
                for row, at in zip(rows, np.searchsorted(kept.numbers, rows).tolist(), strict=True)
            ]
        write_patched(self.path, self.reading, patches, destination)
