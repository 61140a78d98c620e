"""Small tables of text as spreadsheets, in which no cell can be a formula."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence

lazy import openpyxl
lazy from openpyxl.styles import Alignment

from dip_hf.common.errors import DipError

Table = Sequence[Sequence[str]]

LONGEST_CELL, MAX_UNPACKED_BYTES = 32_767, 2**28
COLUMN_WIDTHS = {"A": 16, "B": 90, "C": 30}


def as_csv(rows: Table) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([re.sub(r"^(?=\s*[=+@-])", "'", c) for c in row] for row in rows)
    # Without the mark of its encoding, Excel reads a file in that of the machine.
    return text.getvalue().encode("utf-8-sig", "replace")


def as_workbook(rows: Table) -> bytes:

    sheet, wrapped = (book := openpyxl.Workbook()).active, Alignment(wrap_text=True, vertical="top")
    for line, row in enumerate(rows, 1):
        for place, text in enumerate(row, 1):
            legal = re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)
            cell = sheet.cell(line, place, legal[:LONGEST_CELL])
            # As text, an answer such as 1-2 or 007 stays as it is typed.
            cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
    for letter, width in COLUMN_WIDTHS.items():
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    book.save(content := io.BytesIO())
    return content.getvalue()


def workbook_as_csv(content: bytes, place: str) -> str:
    """Its first sheet."""
    text = io.StringIO()
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise ValueError
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        csv.writer(text).writerows(book.worksheets[0].values)
    except zipfile.BadZipFile, LookupError, ValueError, SyntaxError, OSError, TypeError:
        raise DipError(f"{place} is not a readable Excel workbook of a fair size.") from None
    return text.getvalue()
