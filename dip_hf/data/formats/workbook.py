"""An Excel workbook. Its table is found as in a CSV file, and written back into its own cells."""

import csv
import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import openpyxl
lazy from openpyxl.worksheet.cell_range import CellRange

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices
from dip_hf.data.edits import Changes
from dip_hf.data.formats.base import FilePart
from dip_hf.data.formats.delimited import Delimited
from dip_hf.data.formats.records import Block
from dip_hf.data.parts import Excerpt, Piece

MAX_UNPACKED_BYTES = 2**30
# Pivot tables and charts keep a copy of their data, and openpyxl would lose pictures.
_EXTRAS = ("xl/pivotCache/", "xl/charts/", "xl/media/", "xl/externalLinks/")


class WorkbookPart(FilePart):
    def weight(self) -> int:
        return self.path.stat().st_size

    def must_be_held(self) -> bool:
        return True

    def _opened(self) -> tuple[Any, Any]:
        """The workbook, and its one sheet with data."""
        content = io.BytesIO(self.path.read_bytes())
        try:
            members = zipfile.ZipFile(content).infolist()
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise DipError(f"{self.path} unpacks to over 1 GiB. Save its table as CSV.")
            if any(member.filename.startswith(_EXTRAS) for member in members):
                raise DipError(
                    f"{self.path} holds pictures, charts, links or pivot tables, which would be "
                    "lost or would keep unmarked rows. Copy its table to a new workbook."
                )
            book = openpyxl.load_workbook(content, rich_text=True)
        except DipError:
            raise
        except zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError, TypeError:
            raise DipError(f"{self.path} is not a readable Excel workbook.") from None
        sheets = [sheet for sheet in book.worksheets if any(any(r) for r in sheet.values)]
        if len(sheets) != 1:
            raise DipError(
                f"{self.path} has data on the sheets {[sheet.title for sheet in sheets]}, and must "
                "have it on one. Another could hold an unmarked copy, so save them apart."
            )
        return book, sheets[0]

    @cached_property
    def _records(self) -> tuple[Delimited, Indices]:
        """The sheet read as CSV, and the sheet's row for each of its records."""
        _, sheet = self._opened()
        text, starts, after_blank = io.StringIO(), [], False
        for cells in sheet.iter_rows(min_row=1, min_col=1):
            if formulas := [cell.coordinate for cell in cells if cell.data_type == "f"]:
                raise DipError(
                    f"{self.path} has a formula in {formulas[0]}, which marking would make untrue. "
                    "Paste its table as values."
                )
            starts.append(text.tell())
            values = [cell.value for cell in cells]
            # After a blank row, a lone first cell is a note and no record.
            is_note = after_blank and all(value is None for value in values[1:])
            csv.writer(text).writerow(values[:1] if is_note else values)
            after_blank = is_note or all(value is None for value in values)
        reading = replace(self.reading, delimiter=",")
        records = Delimited(self.path, reading, Block(text.getvalue(), 0, None, final=True))
        return records, np.searchsorted(starts, records.spans[:, 0]) + 1

    def whole(self) -> pa.Table:
        return self._records[0].table

    def pieces(self) -> Iterator[Piece]:
        yield Piece.of(self.whole())

    def write(self, changes: Changes, excerpt: Excerpt, destination: Path) -> None:
        (records, rows), (book, sheet) = self._records, self._opened()
        for number, cells in changes.cells.items():
            for name, value in cells.items():
                column = records.names.index(name) + 1
                cell = sheet.cell(rows.item(number), column)
                # A label is copied from another row, so that 1 and "1" stay as they are.
                like = -1 if isinstance(value, str | None) else records.row_with(name, value)
                cell.value = value if like < 0 else sheet.cell(rows.item(like), column).value
                if isinstance(cell.value, str):
                    cell.data_type = "s"
        _delete(sheet, rows[changes.withheld].tolist())
        with destination.open("wb") as file:
            book.save(file)


def _delete(sheet: Any, rows: list[int]) -> None:
    """Each other row moves up once. `delete_rows` would move them all for every row."""
    last, width = sheet.max_row, sheet.max_column
    for gone, (after, before) in enumerate(pairwise([*rows, last + 1]), start=1):
        if before - after > 1:
            between = CellRange(min_col=1, max_col=width, min_row=after + 1, max_row=before - 1)
            sheet.move_range(between, rows=-gone)
    if rows:
        sheet.delete_rows(last - len(rows) + 1, len(rows))
    tables = list(sheet.tables.values())
    for area in (sheet.auto_filter, *tables, *(table.autoFilter for table in tables)):
        if area and area.ref:
            cells = CellRange(area.ref)
            cells.shrink(bottom=sum(cells.min_row < row <= cells.max_row for row in rows))
            area.ref = cells.coord
