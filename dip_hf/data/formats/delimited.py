"""CSV and TSV, as spreadsheets and scripts save them."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.errors import DipError, Remedy
from dip_hf.common.types import Row
from dip_hf.data.formats.reading import MAX_RECORD_CHARACTERS
from dip_hf.data.formats.records import RecordFile, suffix_of
from dip_hf.kinds.columns import plain_name
from dip_hf.kinds.schema import FAMILIAR_NAMES
from dip_hf.media.text import is_text
from dip_hf.tasks.classification import MISSING

A_DELIMITER = Remedy("delimiter", ";", "You can name the delimiter, as in {}.")
A_HEADER = Remedy("header_row", 1, "You can name the header's line, as in {}.")
SNIFFED_RECORDS = 500
HEADER_WITHIN = 30
Record = tuple[int, int, list[str]]
"""The first line's index, the index after the last line, and the cells."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    spaced: bool = False
    """A space stands between the delimiter and an opening quote."""

    def raw_cells(self, record: str) -> list[str]:
        """The cells as typed, with their quotes."""
        other = f"[^{re.escape(self.delimiter)}]*"
        quoted = (" *" * self.spaced + '"[^"]*(?:""[^"]*)*"|') * self.quoted
        return re.findall(f"({quoted}{other}){re.escape(self.delimiter)}", record + self.delimiter)

    def needs_quotes(self, text: str) -> bool:
        return self.quoted and any(mark in text for mark in (self.delimiter, '"', "\n", "\r"))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


class Delimited(RecordFile):
    ENDING = ""
    TAIL = re.compile("")

    def parse(self) -> None:
        csv.field_size_limit(MAX_RECORD_CHARACTERS)
        head = self.block.head
        self.dialect: Dialect = head.dialect if head else self._sniff()
        line_lengths = array("q", [self.start])
        records = self.unbroken(self._records(self.dialect, line_lengths))
        top = list(islice(records, SNIFFED_RECORDS + (self.reading.header_row or 0)))
        if not top and not self.block.final:
            self.spans = []
            return
        if not (top or head):
            raise DipError(f"{self.path} has no rows.")
        header, below = (head.header, top) if head else self._split_header(top)
        self.header, self.names = header, self._names(header)
        body, lines = self._body(header, chain(below, records)), array("q")
        columns: list[list[str]] = [[] for _ in header]
        for batch in self.batches(body):
            firsts, lasts, rows = zip(*batch, strict=True)
            lines.extend(chain.from_iterable(zip(firsts, lasts, strict=True)))
            for column, cells in zip(columns, zip(*rows, strict=False), strict=False):
                column += cells
        self.spans = np.cumsum(line_lengths)[np.asarray(lines, np.int64)]
        typed = (_typed(pa.chunked_array([column], pa.large_string())) for column in columns)
        self.table = pa.table(dict(zip(self.names, typed, strict=True)))

    def _records(self, dialect: Dialect, line_lengths: array[int]) -> Iterator[Record]:
        """Every record that is not blank. The length of each line is added to `line_lengths`."""

        def measured(lines: list[str]) -> list[str]:
            line_lengths.extend(map(len, lines))
            return lines

        lines = chain.from_iterable(map(measured, self.line_batches()))
        reader = csv.reader(
            lines,
            delimiter=dialect.delimiter,
            quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
            skipinitialspace=dialect.spaced,
            strict=True,
        )
        first = 0
        try:
            for cells in reader:
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield first, reader.line_num, cells
                first = reader.line_num
        except csv.Error as error:
            if "field limit" in str(error):
                raise self.too_long(first + 1) from None
            reason = 'a quote is never closed, or text follows it. Write a quote in a cell as ""'
            raise self.broken(first + 1, reason) from None

    def _sniff(self) -> Dialect:
        """The dialect under which most records have the same number of cells, and several."""

        def evenness(dialect: Dialect) -> float:
            widths: Counter[int] = Counter()
            try:
                # Bare quotes in a TSV can first appear anywhere.
                most = (
                    None
                    if dialect.delimiter == "\t" and "\t" in self.text[:9999]
                    else SNIFFED_RECORDS
                )
                widths.update(
                    len(cells) for *_, cells in islice(self._records(dialect, array("q")), most)
                )
            except DipError:
                widths[0] += 1
            width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
            return count / widths.total() if width > 1 else 0.0

        given = self.reading.delimiter
        dialects = [Dialect(d, spaced=s) for s in (False, True) for d in given or ",;\t|"]
        dialects += [Dialect("\t", quoted=False)] if given in (None, "\t") else []
        scores = {dialect: evenness(dialect) for dialect in dialects}
        best = [dialect for dialect in dialects if scores[dialect] == max(scores.values())]
        if scores[best[0]] < 0.5:
            return Dialect(given or ("\t" if suffix_of(self.path) == ".tsv" else ","))
        if len(delimiters := sorted({dialect.delimiter for dialect in best})) > 1:
            raise DipError(f"{self.path} splits evenly at each of {delimiters}.", A_DELIMITER)
        padded = f"{delimiters[0]} " in self.text[:9999].partition("\n")[0]
        return next((dialect for dialect in best if dialect.spaced == padded), best[0])

    def _split_header(self, records: list[Record]) -> tuple[list[str], list[Record]]:
        given = self.reading.header_row
        if given == 0:
            return [str(place + 1) for place in range(len(records[0][2]))], records
        if given is not None:
            found = [
                place for place, record in enumerate(records[:given]) if record[0] + 1 == given
            ]
            if not found:
                raise self.broken(given, "no record starts here, so it is no header", A_HEADER)
            return records[found[0]][2], records[found[0] + 1 :]
        usual = Counter(_filled(cells) for *_, cells in records[:SNIFFED_RECORDS]).most_common(1)[
            0
        ][0]
        familiar = FAMILIAR_NAMES | set(map(plain_name, self.reading.names))
        top = list(enumerate(cells for *_, cells in records[:HEADER_WITHIN]))
        # A title has fewer filled cells than a row; pandas leaves one header cell empty.
        wide = [(at, cells) for at, cells in top if len(cells) >= usual <= _filled(cells) + 1]
        full = [(at, cells) for at, cells in wide if _filled(cells) >= usual]
        named = [(at, c) for at, c in wide if familiar & set(map(plain_name, c))]
        for at, header in [*named[:1], *full[:1]]:
            below = [
                cells for *_, cells in records[at + 1 : at + SNIFFED_RECORDS] if cells != header
            ]
            # A header's names do not come up again as values.
            if not any(
                a == b != "" for cells in below for a, b in zip(header, cells, strict=False)
            ):
                return header, records[at + 1 :]
        raise DipError(
            f"{self.path} seems to have no header.",
            A_HEADER,
            Remedy("header_row", 0, "With {} the columns are named 1, 2, ..."),
        )

    def _names(self, header: list[str]) -> list[str]:
        names = [cell.strip() or f"unnamed {place + 1}" for place, cell in enumerate(header)]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise DipError(f"{self.path} has several columns named {twice[0]!r}. Rename them.")
        return names

    def _body(self, header: list[str], records: Iterator[Record]) -> Iterator[Record]:
        """The data rows: without a repeated header, or notes below the table."""
        width = len(header)
        needed = max(place for place, cell in enumerate(header) if cell.strip()) + 1
        for record in records:
            first, _, cells = record
            if len(cells) != width:
                if len(cells) == 1 < needed and all(len(later) == 1 for *_, later in records):
                    return
                if len(cells) < needed or _filled(cells[width:]):
                    raise self.broken(
                        first + 1,
                        f"there are {len(cells)} cells, and the header has {needed}. Put quotes "
                        f"around cells that contain {self.dialect.delimiter!r}",
                        A_DELIMITER,
                        A_HEADER,
                    )
                cells += [""] * (width - len(cells))
            if cells != header:
                yield record

    def _raw_cells(self, row: int) -> list[str]:
        return self.dialect.raw_cells(self.raw(row).rstrip("\r\n"))

    @cached_property
    def _always_quoted(self) -> list[bool]:
        rows = [self._raw_cells(row) for row in range(min(len(self.spans), SNIFFED_RECORDS))]
        columns = zip(*rows, strict=False)
        return [all(cell.lstrip().startswith('"') for cell in cells if cell) for cells in columns]

    def patched(self, row: int, cells: Row) -> str:
        record, raw = self.raw(row), self._raw_cells(row)
        for name, value in cells.items():
            place = self.names.index(name)
            old = raw[place]
            if is_text(self.table[name].type) and value is not None:
                raw[place] = self._written(value, old, place)
            else:
                # A number is copied from another row, so that it is spelt as the file spells it.
                like = -1 if value is None else self.row_with(name, value)
                spelt = (
                    self._raw_cells(like)[place]
                    if like >= 0
                    else ""
                    if value is None
                    else str(value)
                )
                raw[place] = old.replace(old.strip(), spelt.strip(), 1)
        return self.dialect.delimiter.join(raw) + record[len(record.rstrip("\r\n")) :]

    def _written(self, text: str, old: str, place: int) -> str:
        dialect = self.dialect
        indent = old[: len(old) - len(old.lstrip(" "))] if dialect.spaced else ""
        was_quoted = dialect.quoted and old[len(indent) :].startswith('"')
        by_habit = was_quoted and (
            self._always_quoted[place] or not dialect.needs_quotes(old.strip()[1:-1])
        )
        # A quote inside a cell is legal without quoting, and some writers leave it so.
        bare = not was_quoted and '"' in old and not text.startswith('"')
        if by_habit or dialect.needs_quotes(text.replace('"', "") if bare else text):
            return indent + '"' + text.replace('"', '""') + '"'
        return indent + text


def _typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers if all cells are; otherwise the text as it is."""
    if not pc.any(
        pc.match_substring_regex(column[:1000], r"^\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*$")
    ).as_py():
        return column
    cells = pc.utf8_trim_whitespace(column)
    missing = pa.array([word for word in MISSING if word != "-1"], cells.type)
    cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), missing), None, cells)
    for pattern, comma, dtype in (
        (r"^-?\d{1,18}$", "", pa.int64()),
        (r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$", "", pa.float64()),
        (r"^-?\d{1,3}(,\d{3})*(\.\d+)?$", "", pa.float64()),
        (r"^-?\d+(,\d+)?$", ".", pa.float64()),
    ):
        if pc.all(pc.match_substring_regex(cells, pattern)).as_py():
            if comma and _are_lists(cells):
                break
            return pc.replace_substring(cells, ",", comma).cast(dtype)
    return column


def _are_lists(cells: pa.ChunkedArray) -> bool:
    """Labels such as `2,3` are listed in rising order. Numbers with a decimal comma are not."""
    pairs = [cell.split(",") for cell in pc.unique(cells).drop_null().to_pylist() if "," in cell]
    return len(pairs) > 5 and all(int(b) > int(a) and b[0] != "0" and len(b) < 3 for a, b in pairs)
