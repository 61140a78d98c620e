"""Plain text, and the tables and labelled lines that are also saved as `.txt`."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.types import Row
from dip_hf.data.formats.conll import Conll, is_conll
from dip_hf.data.formats.delimited import Delimited
from dip_hf.data.formats.encoded import decoded
from dip_hf.data.formats.reading import Reading
from dip_hf.data.formats.records import BOM, RecordFile

SNIFFED_BYTES = 2**16
_LABELLED = r"^(?P<label>__label__\S+(?:[ \t]+__label__\S+)*)(?P<gap>[ \t]+)(?P<text>.*)"


class PlainText(RecordFile):
    """One row for each line."""

    @property
    def used(self) -> int:
        return len(self.text)

    def parse(self) -> None:
        batches = [pa.array(batch, pa.large_string()) for batch in self.line_batches()]
        lines = pa.chunked_array(batches, pa.large_string())
        self.table = pa.table({"text": pc.utf8_rtrim(lines, "\r\n")})
        lengths = pc.utf8_length(lines).to_numpy()
        starts = self.start + np.cumsum(lengths) - lengths
        self.spans = np.column_stack(
            [starts, starts + pc.utf8_length(self.table["text"]).to_numpy()]
        )

    def patched(self, row: int, cells: Row) -> str:
        return cells["text"]


class LabelledLines(PlainText):
    """fastText's format: `__label__x` before each text."""

    def parse(self) -> None:
        super().parse()
        parts = pc.extract_regex(self.table["text"], _LABELLED)
        self.table = pa.table({name: pc.struct_field(parts, name) for name in ("label", "text")})

    def patched(self, row: int, cells: Row) -> str:
        found = re.match(_LABELLED, self.raw(row))
        assert found is not None
        new = found.groupdict() | cells
        return new["label"] + new["gap"] + new["text"]


def _start_of(path: Path, reading: Reading) -> str:
    return next(decoded(path, reading, SNIFFED_BYTES), "").removeprefix(BOM)


def reader_of_tabs(path: Path, reading: Reading) -> type[RecordFile]:
    return Conll if is_conll(_start_of(path, reading)) else Delimited


def reader_of_text(path: Path, reading: Reading) -> type[RecordFile]:
    """By the first lines."""
    start = _start_of(path, reading)
    lines = [line for line in start.split("\n")[:-1] if line.strip()]
    if lines and all(re.match(_LABELLED, line) for line in lines):
        return LabelledLines
    if is_conll(start):
        return Conll
    tabs = Counter(line.strip().count("\t") for line in lines).most_common(1)
    is_table = len(lines) > 1 and tabs[0][0] > 0 and tabs[0][1] > 0.9 * len(lines)
    return Delimited if is_table or reading.delimiter else PlainText
