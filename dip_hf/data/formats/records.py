"""Text files of records. A marked record is patched in place, so all other bytes stay."""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.errors import DipError, Remedy
from dip_hf.common.progress import Bar
from dip_hf.common.types import Cell, Row
from dip_hf.data.formats.encoded import decoded
from dip_hf.data.formats.reading import MAX_RECORD_CHARACTERS, Reading

BOM = "\ufeff"
LINE_BATCH_CHARACTERS = 2**20
# Few enough that the records are gone before they wake the garbage collector.
BATCH = 100


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class Block:
    """Some of a large file's text, from the start of a record."""

    text: str
    lines_before: int
    head: Any
    """The file's first block as it was read, or None if this is the first."""
    final: bool
    """If not, it may end inside a record, and reading stops before the first broken one."""


class RecordFile(ABC):
    """`spans[i]` is where row i starts and ends in `text`."""

    table: pa.Table
    spans: Any
    ENDING = "\n"
    """What must follow a record's span."""
    TAIL = re.compile(r"\r\n|\n|\r|")
    """What does follow it, and goes with it if the record is left out."""

    def __init__(self, path: Path, reading: Reading, block: Block | None = None) -> None:
        self.path, self.reading, self.is_whole = path, reading, block is None
        self.block = block or Block("".join(decoded(path, reading)), 0, None, True)
        self.text = self.block.text
        self.start = len(BOM) if self.text.startswith(BOM) and not self.block.head else 0
        self._rows_with: dict[tuple[str, Cell], int] = {}
        self.parse()
        self.spans = np.array(self.spans, np.int64).reshape(-1, 2)
        if len(long := self.spans[np.diff(self.spans)[:, 0] > MAX_RECORD_CHARACTERS]):
            raise self.too_long(self.line_at(long[0, 0]))

    @classmethod
    def has_lines(cls, path: Path, reading: Reading) -> bool:
        """Whether the file can be read in blocks."""
        return True

    @classmethod
    def whole_part(cls, text: str) -> str:
        """Without a last line that may be cut short."""
        return text[: text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1]

    def joined(self, records: Sequence[str]) -> str:
        """Records of this file as a last block of it."""
        return "".join(raw + self.ENDING for raw in records)

    def lead(self, row: int) -> str:
        """What parts a record from the one before, if a last record has nothing after it."""
        return ""

    @property
    def used(self) -> int:
        """Where the next block starts."""
        return self.spans.item(-1)

    def unbroken(self, records: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from records
        except DipError:
            if self.block.final:
                raise

    def line_batches(self) -> Iterator[list[str]]:
        """The lines with their endings, about a megabyte at a time."""
        start = self.start
        while start < len(self.text):
            end = self.text.find("\n", start + LINE_BATCH_CHARACTERS) + 1 or len(self.text)
            yield io.StringIO(self.text[start:end], newline="").readlines()
            start = end

    def batches(self, records: Iterator[Any]) -> Iterator[list[Any]]:
        records = self.unbroken(records)
        with Bar("Reading", unit=" rows") as bar:
            while batch := list(islice(records, BATCH)):
                yield batch
                bar.update(len(batch))

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def broken(self, line: int, reason: str, *remedies: Remedy) -> DipError:
        return DipError(f"{self.path}, line {self.block.lines_before + line}: {reason}.", *remedies)

    def too_long(self, line: int) -> DipError:
        return self.broken(
            line, f"a record is over the limit of {MAX_RECORD_CHARACTERS:,} characters"
        )

    def raw(self, row: int) -> str:
        return self.text[slice(*self.spans[row])]

    def tail(self, row: int) -> str:
        found = self.TAIL.match(self.text, self.spans.item(row, 1))
        return found[0] if found else ""

    def row_with(self, column: str, value: Cell) -> int:
        """A row that holds this value and so shows how the file spells it, or -1."""
        if (column, value) not in self._rows_with:
            self._rows_with[column, value] = pc.index(self.table[column], value).as_py()
        return self._rows_with[column, value]

    @abstractmethod
    def parse(self) -> None:
        """Set `table`, and `spans` to the starts and ends in turn."""

    @abstractmethod
    def patched(self, row: int, cells: Row) -> str:
        """The record's text with these cells changed."""
