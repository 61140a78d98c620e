"""What the columns of some rows hold, whatever part they play."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
lazy from datasets import ClassLabel, Image

from dip_hf.common.types import Cell
from dip_hf.kinds.cells import cells_of, is_file
from dip_hf.kinds.fields import feature_of
from dip_hf.kinds.turns import is_messages
from dip_hf.media import audio, images
from dip_hf.media.text import is_text

ROWS_COUNTED, ROWS_READ, FEWEST_READ, BYTES_READ = 20_000, 200, 25, 2**24
MOST_CATEGORIES = 100
_ID = re.compile(r"(row|uu|gu|u)?id|idx|index(level\d)?|unnamed\d*|")
ColumnType = Literal["text", "image", "chat", "other"]


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def is_number(dtype: pa.DataType) -> bool:
    return pa.types.is_integer(dtype) or pa.types.is_floating(dtype)


def is_scalar(dtype: pa.DataType) -> bool:
    return is_text(dtype) or is_number(dtype) or pa.types.is_boolean(dtype)


def without_ids(names: Sequence[str]) -> tuple[str, ...]:
    """Ids are often numbered anew in a later version, so a row is not known by them."""
    return tuple(name for name in names if not _ID.fullmatch(plain_name(name))) or tuple(names)


class Columns:
    def __init__(self, table: pa.Table, features: Mapping[str, Any]) -> None:

        self.table, self.names = table, table.column_names
        self.texts = [name for name in self.names if is_text(table[name].type)]
        self.scalars = [name for name in self.names if is_scalar(table[name].type)]
        self.dates = [name for name in self.names if pa.types.is_temporal(table[name].type)]
        self.chats = [name for name in self.names if is_messages(table[name])]
        self.classes = [
            name for name in self.names if isinstance(feature_of(features, name), ClassLabel)
        ]
        files = {name: _first_file(table[name]) for name in self.names}
        self.sounds = [n for n, f in files.items() if f and audio.is_sound(f["bytes"], f["path"])]
        self.pictures = [
            name
            for name, file in files.items()
            if pa.types.is_struct(table[name].type)
            and name not in self.sounds
            and (isinstance(feature_of(features, name), Image) or _is_image(file))
        ]

    def named(self, among: Iterable[str], *names: str) -> str | None:
        """The column with the first of these names that any has."""
        found = {plain_name(column): column for column in among}
        return next((found[name] for name in names if name in found), None)

    def first(self, name: str | None) -> list[Cell]:
        """The first cells of a column that are not empty."""
        return [cell for cell in cells_of(self._start(name)) if cell] if name else []

    def _start(self, name: str, rows: int = ROWS_READ) -> pa.ChunkedArray:
        """Of very long cells, fewer."""
        start = self.table[name][:rows]
        return start[: max(FEWEST_READ, len(start) * BYTES_READ // (start.nbytes or 1))]

    def lists_of(self, name: str | None, *types: type) -> bool:
        cells = self.first(name)
        lists = (isinstance(c, list) and all(isinstance(x, types) for x in c) for c in cells)
        return bool(cells) and all(lists)

    def are_flat(self, names: Iterable[str]) -> bool:
        return set(names) <= {*self.scalars, *self.dates}

    def free_texts(self, names: Iterable[str]) -> list[str]:
        return [n for n in names if n in self.texts and self.is_prose(n) and not self.repeats(n)]

    def types(self, names: Iterable[str]) -> tuple[ColumnType, ...]:
        known: dict[str, ColumnType] = dict.fromkeys(self.texts, "text")
        known |= dict.fromkeys(self.pictures, "image")
        known |= dict.fromkeys(self.chats, "chat")
        return tuple(known.get(name, "other") for name in names)

    def distinct(self, name: str) -> int:
        return pc.count_distinct(self._start(name, ROWS_COUNTED)).as_py()

    def repeats(self, name: str) -> bool:
        """Whether a column holds classes, as opposed to free text or ids."""
        return self.distinct(name) <= max(2, len(self._start(name, ROWS_COUNTED)) // 10)

    def is_category(self, name: str) -> bool:
        return self.repeats(name) and self.distinct(name) <= MOST_CATEGORIES

    def is_prose(self, name: str) -> bool:
        cells = self._start(name).drop_null().to_pylist()
        return any(" " in cell.strip() or not cell.isascii() for cell in cells)

    def lists_labels(self, name: str) -> bool:
        """Whether cells such as `2,3` join labels that other cells hold alone."""
        values = pc.unique(self.table[name][:ROWS_COUNTED]).drop_null().to_pylist()
        joined = [parts for v in values if len(parts := re.split(r"\s*[,;|]\s*", v.strip())) > 1]
        alone = {value.strip() for value in values}
        return bool(joined) and 2 * sum(alone.issuperset(parts) for parts in joined) > len(joined)


def _first_file(column: pa.ChunkedArray) -> Cell:
    """A sound has the same shape as an image, so only the file itself tells them apart."""
    cells = cells_of(column[:ROWS_READ], 1) if pa.types.is_struct(column.type) else ()
    return next(filter(is_file, cells), None)


def _is_image(file: Cell) -> bool:
    return bool(file and file["bytes"] and images.is_image(file["bytes"]))
