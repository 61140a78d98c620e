"""Parquet, with its schema, row groups and codec kept."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dip_hf.common.errors import DipError
from dip_hf.common.threads import ahead
from dip_hf.data.edits import Changes, Splicer
from dip_hf.data.features import features_of
from dip_hf.data.formats.base import FilePart
from dip_hf.data.formats.parquet_settings import int96_columns, writer_like
from dip_hf.data.parts import Excerpt, Piece, rows_in_piece, weight

PIECES_IN_GROUP = 4
MICROSECONDS = {"coerce_int96_timestamp_unit": "us"}


@contextmanager
def parquet_file(path: Path, **settings: str) -> Iterator[pq.ParquetFile]:
    try:
        with (
            path.open("rb") as raw,
            pq.ParquetFile(raw, buffer_size=2**20, pre_buffer=False, **settings) as file,
        ):
            yield file
    except pa.ArrowException as error:
        raise DipError(f"{path} is not a readable Parquet file: {error}") from None
    except OSError as error:
        # Arrow reports damage as an OSError without a number. A full disk has one.
        if error.errno:
            raise
        raise DipError(f"{path} is not a readable Parquet file: {error}") from None


class ParquetPart(FilePart):
    def weight(self) -> int:
        with parquet_file(self.path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            return sum(weight(group.total_byte_size, group.num_rows) for group in groups)

    def rough_count(self) -> int:
        with parquet_file(self.path) as file:
            return file.metadata.num_rows

    @cached_property
    def _time_unit(self) -> dict[str, str]:
        """Arrow reads INT96 as nanoseconds, in which dates before 1677 or after 2262 wrap."""
        with parquet_file(self.path) as fine:
            if not (names := int96_columns(fine.metadata)):
                return {}
            with parquet_file(self.path, **MICROSECONDS) as coarse:
                for group in range(fine.num_row_groups):
                    ours, theirs = (each.read_row_group(group, names) for each in (fine, coarse))
                    with suppress(pa.ArrowInvalid):
                        theirs.cast(ours.schema)
                        continue
                    return MICROSECONDS
        return {}

    def _read_groups(self) -> Iterator[pa.Table]:
        """Unless the file is held, a large row group comes in several tables."""
        with parquet_file(self.path, **self._time_unit) as file:
            for number in range(file.num_row_groups):
                if self.held:
                    yield file.read_row_group(number)
                    continue
                group = file.metadata.row_group(number)
                rows = PIECES_IN_GROUP * rows_in_piece(group.total_byte_size, group.num_rows)
                for batch in file.iter_batches(rows, [number]):
                    yield pa.Table.from_batches([batch], file.schema_arrow)

    @cached_property
    def _held_groups(self) -> list[pa.Table]:
        return list(self._read_groups())

    def _groups(self) -> Iterable[pa.Table]:
        return self._held_groups if self.held else ahead(self._read_groups())

    def pieces(self) -> Iterator[Piece]:
        return map(Piece.of, self._groups())

    def write(self, changes: Changes, excerpt: Excerpt, destination: Path) -> None:
        with parquet_file(self.path, **self._time_unit) as file:
            schema, old = file.schema_arrow, file.metadata
        some_rows = excerpt.content if len(excerpt.numbers) else schema.empty_table()
        splicer = Splicer(changes, some_rows, features_of(schema))

        def edited_groups() -> Iterator[pa.Table]:
            start = 0
            for group in filter(len, self._held_groups if self.held else self._read_groups()):
                yield splicer(group, [start])
                start += len(group)

        changed = {name for cells in changes.cells.values() for name in cells}
        with destination.open("wb") as raw, writer_like(raw, old, schema, changed) as out:
            for edited in filter(len, ahead(edited_groups())):
                out.write_table(edited, len(edited))
