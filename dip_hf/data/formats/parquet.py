"""Parquet, with its schema, row groups and codec kept."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dip_hf.common.errors import DipError
from dip_hf.data.edits import Changes, Splicer
from dip_hf.data.features import features_of
from dip_hf.data.formats.base import FilePart
from dip_hf.data.parts import Excerpt, Piece, rows_in_piece, weight

PIECES_IN_GROUP = 4


@contextmanager
def parquet_file(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with (
            path.open("rb") as raw,
            pq.ParquetFile(raw, buffer_size=2**20, pre_buffer=False) as file,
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

    def _read_groups(self) -> Iterator[pa.Table]:
        """Unless the file is held, a large row group comes in several tables."""
        with parquet_file(self.path) as file:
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
        return self._held_groups if self.held else self._read_groups()

    def pieces(self) -> Iterator[Piece]:
        return map(Piece.of, self._groups())

    def write(self, changes: Changes, excerpt: Excerpt, destination: Path) -> None:
        with parquet_file(self.path) as file:
            schema, old = file.schema_arrow, file.metadata
        codec = old.row_group(0).column(0).compression if old.num_row_groups else "NONE"
        codec, start = codec.replace("UNCOMPRESSED", "NONE"), 0
        some_rows = excerpt.content if len(excerpt.numbers) else schema.empty_table()
        splicer = Splicer(changes, some_rows, features_of(schema))
        with destination.open("wb") as raw, pq.ParquetWriter(raw, schema, compression=codec) as out:
            for group in filter(len, self._groups()):
                if len(edited := splicer(group, [start])):
                    out.write_table(edited, len(edited))
                start += len(group)
