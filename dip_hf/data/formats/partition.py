"""A file in folders such as `label=cat/`, whose names are columns of its rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from dip_hf.common.types import Row
from dip_hf.data.edits import Changes
from dip_hf.data.formats.base import FilePart
from dip_hf.data.parts import Excerpt, Piece

_MISSING = "__HIVE_DEFAULT_PARTITION__"


def partitions_of(files: Sequence[Path]) -> list[Row]:
    """The cells that each file's folders stand for. A column of whole numbers gets their type."""
    found = [dict(re.findall(r"(?:^|/)([^/=]+)=([^/]*)(?=/)", file.as_posix())) for file in files]
    known = [{n: unquote(text) for n, text in each.items() if text != _MISSING} for each in found]
    words = {
        n for each in known for n, text in each.items() if not re.fullmatch(r"-?\d{1,18}", text)
    }
    return [{n: text if n in words else int(text) for n, text in each.items()} for each in known]


@dataclass(frozen=True, kw_only=True)
class Partition(FilePart):
    file: FilePart
    cells: Row

    def weight(self) -> int:
        return self.file.weight()

    def rough_count(self) -> int:
        return self.file.rough_count()

    def _with_cells(self, table: pa.Table) -> pa.Table:
        for name, cell in self.cells.items():
            if name not in table.column_names:
                table = table.append_column(name, pa.repeat(cell, len(table)))
        return table

    def whole(self) -> pa.Table:
        return self._with_cells(self.file.whole())

    def pieces(self) -> Iterator[Piece]:
        return (Piece(self._with_cells(table), excerpt) for table, excerpt in self.file.pieces())

    def table_of(self, excerpt: pa.Table) -> pa.Table:
        return self._with_cells(self.file.table_of(excerpt))

    def write(self, changes: Changes, excerpt: Excerpt, destination: Path) -> None:
        self.file.write(changes, excerpt, destination)
