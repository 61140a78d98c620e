"""Cells of any type: read in batches, compared, and stored as JSON."""

import base64
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from pathlib import PurePath

import pyarrow as pa
from pydantic import JsonValue

from dip_hf.common.types import Cell, Row
from dip_hf.media import images
from dip_hf.media.text import as_utf8, is_text, plainly, singly_spaced

# JSON has no such values, so each becomes an object with one tag. A datetime is also a date.
_TAGS: dict[str, tuple[type, Callable[[Cell], JsonValue], Callable[[Cell], Cell]]] = {
    "$bytes": (bytes, lambda cell: base64.b64encode(cell).decode(), base64.b64decode),
    "$datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "$date": (date, date.isoformat, date.fromisoformat),
    "$time": (time, time.isoformat, time.fromisoformat),
    "$seconds": (timedelta, timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
    "$decimal": (Decimal, str, Decimal),
    "$float": (float, str, float),
}


def cells_of(column: pa.ChunkedArray, batch: int = 256) -> Iterator[Cell]:
    """A few at a time, since a cell can be a whole file. Records held as JSON text are decoded."""
    has_json = column.type != _without_json(column.type)
    for start in range(0, len(column), batch):
        cells = column.slice(start, batch).to_pylist()
        yield from (_at_json(json.loads, c, column.type) for c in cells) if has_json else cells


def rows_in(table: pa.Table) -> Iterator[Row]:
    """Every row, as `cells_of` gives its cells."""
    names = table.column_names
    for cells in zip(*map(cells_of, table.columns), strict=True):
        yield dict(zip(names, cells, strict=True))


def cell_at(column: pa.ChunkedArray, row: int) -> Cell:
    return next(cells_of(column.slice(row, 1)))


def array_of(cells: Sequence[Cell], dtype: pa.DataType) -> pa.Array:
    """The inverse of `cells_of`."""
    if pa.types.is_binary(dtype) or pa.types.is_large_binary(dtype):
        cells = [cell["bytes"] if is_file(cell) else cell for cell in cells]
    if (stored := _without_json(dtype)) == dtype:
        return pa.array(cells, dtype)
    dumps = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))
    return pa.array([_at_json(dumps, cell, dtype) for cell in cells], stored).cast(dtype)


def _without_json(dtype: pa.DataType) -> pa.DataType:
    if isinstance(dtype, pa.JsonType):
        return dtype.storage_type
    if pa.types.is_list(dtype):
        return pa.list_(_without_json(dtype.value_type))
    if pa.types.is_struct(dtype):
        return pa.struct([part.with_type(_without_json(part.type)) for part in dtype])
    return dtype


def _at_json(change: Callable[[Cell], Cell], cell: Cell, dtype: pa.DataType) -> Cell:
    """Change those parts of a cell whose type is JSON."""
    if cell is not None and isinstance(dtype, pa.JsonType):
        return change(cell)
    if cell and pa.types.is_list(dtype):
        return [_at_json(change, part, dtype.value_type) for part in cell]
    if cell and pa.types.is_struct(dtype):
        return {part.name: _at_json(change, cell.get(part.name), part.type) for part in dtype}
    return cell


def is_file(cell: Cell) -> bool:
    """An image or a sound, as `datasets` holds it."""
    return isinstance(cell, dict) and cell.keys() == {"bytes", "path"} and any(cell.values())


def plain_cells(column: pa.ChunkedArray) -> Iterable[bytes]:
    """Equal for cells that differ only in case, spacing, or the format that they were saved in."""
    if is_text(column.type):
        return plainly(column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return as_utf8(column)
    return map(plain, cells_of(column))


def plain(cell: Cell) -> bytes:
    if isinstance(cell, bytes):
        return cell
    if is_file(cell):
        return images.cell_bytes(cell)
    if isinstance(cell, dict):
        # Arrow gives each record the fields of all the others, as None.
        filled = sorted(name for name, part in cell.items() if part is not None)
        return b"\1".join(name.encode() + plain(cell[name]) for name in filled)
    if isinstance(cell, list):
        return b"\2".join(map(plain, cell))
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return b"" if cell is None else singly_spaced(str(cell).lower().encode(errors="replace"))


def as_json(cell: Cell) -> JsonValue:
    """A file's content is included, and its folder is not."""
    if is_file(cell):
        content = images.cell_bytes(cell)
        if images.is_image(content):
            return {"$image": base64.b64encode(content).decode()}
        cell = {"bytes": content, "path": cell["path"] and PurePath(cell["path"]).name}
    if isinstance(cell, dict):
        # The tags are only read where they stand alone, so such a record of the user's is wrapped.
        record = {str(name): as_json(part) for name, part in cell.items()}
        return {"$record": record} if _tag_of(record) else record
    if isinstance(cell, list | tuple):
        return list(map(as_json, cell))
    if cell is None or isinstance(cell, str | int) or (type(cell) is float and math.isfinite(cell)):
        return cell
    tagged = ({tag: write(cell)} for tag, (of, write, _) in _TAGS.items() if isinstance(cell, of))
    return next(tagged, str(cell))


def _tag_of(record: Mapping[str, object]) -> str | None:
    name = next(iter(record), None) if len(record) == 1 else None
    return name if name in (*_TAGS, "$image", "$record") else None


def from_json(value: Cell) -> Cell:
    """An image comes back upright and decoded, as `datasets` gives it."""
    if isinstance(value, list):
        return list(map(from_json, value))
    if not isinstance(value, dict):
        return value
    tag = _tag_of(value)
    if tag == "$image":
        return images.upright(images.open_image(base64.b64decode(value[tag]), "A pool row"))
    if tag in _TAGS:
        return _TAGS[tag][2](value[tag])
    return {name: from_json(part) for name, part in (value[tag] if tag else value).items()}
