"""Text files of records. A marked record is patched in place, so all other bytes stay."""

import io
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from dip_hf.errors import DipError
from dip_hf.files.base import MAX_RECORD_CHARACTERS, Reading, Source
from dip_hf.files.text import decoded, write_patched
from dip_hf.layouts import Row
from dip_hf.marking.rewrite import Edits

BOM = "\ufeff"
BLOCK_CHARACTERS = 2**20
# Few enough that the records are gone before they wake the garbage collector.
BATCH = 100


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class Stretch:
    """Some of a large file's text, from the start of a record."""

    text: str
    lines_before: int
    head: Any
    """The file's first stretch as it was read, or None if this is the first."""
    final: bool
    """If not, it may end inside a record, and reading stops before the first broken one."""


class RecordFile(Source):
    """`spans[i]` is where row i starts and ends in `text`."""

    spans: Any
    ENDING = "\n"
    """What must follow a record's span."""

    def __init__(self, path: Path, reading: Reading, stretch: Stretch | None = None) -> None:
        self.path, self.reading, self.is_whole = path, reading, stretch is None
        self.stretch = stretch or Stretch("".join(decoded(path, reading)), 0, None, True)
        self.text = self.stretch.text
        self.start = len(BOM) if self.text.startswith(BOM) and not self.stretch.head else 0
        self._rows_with: dict[tuple[str, Any], int] = {}
        self.parse()
        self.spans = np.array(self.spans, np.int64).reshape(-1, 2)
        if len(long := self.spans[np.diff(self.spans)[:, 0] > MAX_RECORD_CHARACTERS]):
            raise self.too_long(self.line_at(long[0, 0]))

    @classmethod
    def has_lines(cls, path: Path, reading: Reading) -> bool:
        """Whether the file can be read in stretches."""
        return True

    @property
    def used(self) -> int:
        """Where the next stretch starts."""
        return self.spans.item(-1)

    def unbroken(self, records: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from records
        except DipError:
            if self.stretch.final:
                raise

    def blocks(self) -> Iterator[list[str]]:
        """The lines with their endings, about a megabyte at a time."""
        start = self.start
        while start < len(self.text):
            end = self.text.find("\n", start + BLOCK_CHARACTERS) + 1 or len(self.text)
            yield io.StringIO(self.text[start:end], newline="").readlines()
            start = end

    def batches(self, records: Iterator[Any]) -> Iterator[list[Any]]:
        records = self.unbroken(records)
        with tqdm(desc="Reading", unit=" rows", delay=2, leave=False) as bar:
            while batch := list(islice(records, BATCH)):
                yield batch
                bar.update(len(batch))

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def broken(self, line: int, reason: str) -> DipError:
        return DipError(f"{self.path}, line {self.stretch.lines_before + line}: {reason}.")

    def too_long(self, line: int) -> DipError:
        return self.broken(
            line, f"a record is over the limit of {MAX_RECORD_CHARACTERS:,} characters"
        )

    def raw(self, row: int) -> str:
        return self.text[slice(*self.spans[row])]

    def row_with(self, column: str, value: Any) -> int:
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

    def write(self, edits: Edits, destination: Path) -> None:
        patches = (
            (self.spans.item(row, 0), self.raw(row), self.patched(row, edits[row]))
            for row in sorted(edits)
        )
        write_patched(self.path, self.reading, patches, destination)


class PlainText(RecordFile):
    """One row for each line."""

    @property
    def used(self) -> int:
        return len(self.text)

    def parse(self) -> None:
        blocks = [pa.array(block, pa.large_string()) for block in self.blocks()]
        lines = pa.chunked_array(blocks, pa.large_string())
        self.table = pa.table({"text": pc.utf8_rtrim(lines, "\r\n")})
        lengths = pc.utf8_length(lines).to_numpy()
        starts = self.start + np.cumsum(lengths) - lengths
        self.spans = np.column_stack(
            [starts, starts + pc.utf8_length(self.table["text"]).to_numpy()]
        )

    def patched(self, row: int, cells: Row) -> str:
        return cells["text"]
