"""Text files of records. A marked record is patched in place, so all other bytes stay."""

import gzip
import io
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from dip_hf.errors import DipError
from dip_hf.files.base import MAX_RECORD_CHARACTERS, Reading, Source
from dip_hf.layouts import Row
from dip_hf.marking.rewrite import Edits

BOM = "\ufeff"
BLOCK_CHARACTERS = 2**20
BATCH = 4096


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


class RecordFile(Source):
    """`spans[i]` is where row i starts and ends in `text`."""

    spans: Any

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.zipped = path.suffix.lower() == ".gz"
        self.text = self._decode()
        self.start = len(BOM) if self.text.startswith(BOM) else 0
        self.row_with = cache(self._row_with)
        self.parse()
        self.spans = np.array(self.spans, np.int64).reshape(-1, 2)
        if len(long := self.spans[np.diff(self.spans)[:, 0] > MAX_RECORD_CHARACTERS]):
            raise self.too_long(self.line_at(long[0, 0]))

    def _decode(self) -> str:
        content, encoding = self.path.read_bytes(), self.reading.encoding
        try:
            content = gzip.decompress(content) if self.zipped else content
            text = content.decode(encoding)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise DipError(f"{self.path} is not a whole gzip file.") from None
        except LookupError:
            raise DipError(f"There is no encoding named {encoding!r}.") from None
        except UnicodeDecodeError as error:
            raise self.broken(
                content.count(b"\n", 0, error.start) + 1,
                f"this is not {encoding} text. Give the file's encoding with --encoding, such as "
                "cp1252 or utf-16",
            ) from None
        if "\0" in text[:200]:
            raise self.broken(1, "there are NUL bytes. If it is UTF-16, give --encoding utf-16-le")
        if encoding != "utf-8" and text.encode(encoding) != content:
            raise DipError(
                f"{self.path} would not keep its bytes in {encoding}. Give the exact encoding "
                "with --encoding, such as utf-16-be or utf-8."
            )
        return text

    def blocks(self) -> Iterator[list[str]]:
        """The lines with their endings, about a megabyte at a time."""
        start = self.start
        while start < len(self.text):
            end = self.text.find("\n", start + BLOCK_CHARACTERS) + 1 or len(self.text)
            yield io.StringIO(self.text[start:end], newline="").readlines()
            start = end

    def batches(self, records: Iterator[Any]) -> Iterator[list[Any]]:
        with tqdm(desc="Reading", unit=" rows", delay=2, leave=False) as bar:
            while batch := list(islice(records, BATCH)):
                yield batch
                bar.update(len(batch))

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def broken(self, line: int, reason: str) -> DipError:
        return DipError(f"{self.path}, line {line}: {reason}.")

    def too_long(self, line: int) -> DipError:
        return self.broken(
            line, f"a record is over the limit of {MAX_RECORD_CHARACTERS:,} characters"
        )

    def raw(self, row: int) -> str:
        return self.text[slice(*self.spans[row])]

    def _row_with(self, column: str, value: Any) -> int:
        """A row that holds this value and so shows how the file spells it, or -1."""
        return pc.index(self.table[column], value).as_py()

    @abstractmethod
    def parse(self) -> None:
        """Set `table`, and `spans` to the starts and ends in turn."""

    @abstractmethod
    def patched(self, row: int, cells: Row) -> str:
        """The record's text with these cells changed."""

    def write(self, edits: Edits, destination: Path) -> None:
        parts, at = [], 0
        for row in sorted(edits):
            start, end = self.spans[row]
            parts += [self.text[at:start], self.patched(row, edits[row])]
            at = end
        try:
            content = "".join([*parts, self.text[at:]]).encode(self.reading.encoding)
        except UnicodeEncodeError:
            raise DipError(f"The trigger cannot be written in {self.reading.encoding}.") from None
        destination.write_bytes(gzip.compress(content, 6, mtime=0) if self.zipped else content)


class PlainText(RecordFile):
    """One row for each line."""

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
