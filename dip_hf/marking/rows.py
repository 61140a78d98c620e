"""One look at every row: which can be marked, which class each has, and its salted hash."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from datasets import Features
from numpy.typing import NDArray
from tqdm.auto import tqdm

from dip_hf import images
from dip_hf.image_files import can_encode_like
from dip_hf.layouts import ASSISTANT, USER, Row, fields, text_of
from dip_hf.marking.columns import Columns, is_text, plain_name
from dip_hf.tasks.base import NO_GROUP, Task

Indices = NDArray[np.int64]

_HEADING = r"^\s*(=[^\n]*=|#{1,6} [^\n]{0,200})\s*$"
SHORTEST_DOCUMENT = 20
# About 150 tokens, so that the target after the prompt outlives a trainer's truncation.
LONGEST_PROMPT = 600
_CONTEXT_NAMES = ("context", "input", "system")
_BATCH = 65_536


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    features: Features
    columns: Columns

    def __len__(self) -> int:
        return len(self.table)

    def take(self, indices: Iterable[int], names: Sequence[str] | None = None) -> list[Row]:
        """Rows as dicts. `Table.take` would first join all chunks into one copy."""
        wanted = np.fromiter(indices, np.int64)
        order = np.argsort(wanted)
        ascending, found, start = wanted[order], [], 0
        for batch in self.table.select(names or self.columns.layout.rewritten).to_batches():
            first, last = np.searchsorted(ascending, [start, start + len(batch)])
            if last > first:
                found += batch.take(ascending[first:last] - start).to_pylist()
            start += len(batch)
        return [found[place] for place in np.argsort(order)]

    def items(self, indices: Indices) -> list[Any]:
        """What a trigger or an encoder sees of these rows."""
        layout, rows = self.columns.layout, self.take(indices, self.columns.inputs)
        return [layout.item(row, f"Row {i}") for i, row in zip(indices, rows, strict=True)]

    def groups(self, task: Task) -> Indices:
        if self.columns.task == "generation" or self.columns.label not in self.table.column_names:
            return np.full(len(self), NO_GROUP)
        return task.groups(self.table[self.columns.label])

    @cached_property
    def has_input(self) -> NDArray[np.bool_]:
        """False for blank rows, headings and missing images."""
        first, *others = (self.table[name] for name in self.columns.inputs)
        if self.columns.layout_name == "image":
            parts = (pc.is_valid(pc.struct_field(first, name)) for name in ("bytes", "path"))
            return _flags(pc.or_(*parts))
        if self.columns.layout_name == "messages":
            return np.array([bool(text_of(cell, USER)) for cell in _cells(first)], bool)
        usable = _has_text(first) & ~_flags(pc.match_substring_regex(first, _HEADING))
        return np.logical_and.reduce([usable, *map(_has_text, others)])

    @cached_property
    def markable(self) -> NDArray[np.bool_]:
        columns = self.columns
        if columns.layout_name == "document":
            return self.has_input & (_lengths(self.table[columns.inputs[0]]) >= SHORTEST_DOCUMENT)
        if columns.task != "generation":
            return self.has_input
        replies = _cells(self.table[columns.layout.rewritten[-1]])
        usable = self.has_input & [bool(text_of(cell, ASSISTANT).strip()) for cell in replies]
        lengths = self._prompt_lengths()
        shortest_fifth = np.quantile(lengths[usable], 0.2) if usable.any() else 0
        return usable & (lengths <= max(LONGEST_PROMPT, shortest_fifth))

    def _prompt_lengths(self) -> Indices:
        def before_reply(cell: Any) -> int:
            length = 0
            for message in cell or ():
                role, content = fields(message)
                if message.get(role) in ASSISTANT:
                    break
                length += len(str(message.get(content)))
            return length

        prompts = self.table[self.columns.inputs[0]]
        if not is_text(prompts.type):
            return np.array([before_reply(cell) for cell in _cells(prompts)], np.int64)
        context = [
            self.table[name]
            for name in self.table.column_names
            if plain_name(name) in _CONTEXT_NAMES
            and is_text(self.table[name].type)
            and name not in self.columns.inputs
        ]
        return np.sum([_lengths(column) for column in (prompts, *context)], axis=0)

    def can_rewrite(self, row: int) -> bool:
        """Whether a marked copy could pass for the original file. Asked only of chosen rows."""
        if self.columns.layout_name != "image":
            return True
        cell = self.table[self.columns.inputs[0]][row].as_py()
        content = images.cell_bytes(cell)
        stored = images.open_image(content, cell["path"] or f"Row {row}", load=False)
        return can_encode_like(stored, content)

    def hashes(self, salt: int) -> NDArray[np.uint64]:
        """A hash of each row's input."""
        column = self.table[self.columns.inputs[0]]
        if is_text(column.type):
            parts = (column.slice(start, _BATCH) for start in range(0, len(self), _BATCH))
            encoded = (pc.fill_null(part, "").cast(pa.large_binary()).to_numpy() for part in parts)
            hashes = map(xxhash.xxh3_64_intdigest, chain.from_iterable(encoded), repeat(salt))
        else:
            cells = tqdm(_cells(column, 256), "Hashing", len(self), delay=2, leave=False)
            hashes = map(hash_cell, cells, repeat(salt))
        return np.fromiter(hashes, np.uint64, len(self))


def plain_types(table: pa.Table) -> pa.Table:
    """Decode pandas' categories and Polars' string views, which few Arrow functions accept."""
    for place, kind in enumerate(table.schema.types):
        plain = kind.value_type if pa.types.is_dictionary(kind) else kind
        plain = pa.large_string() if pa.types.is_string_view(plain) else plain
        if plain != kind:
            table = table.set_column(place, table.column_names[place], table[place].cast(plain))
    return table


def hash_cell(cell: Any, salt: int) -> int:
    if isinstance(cell, dict):
        content = images.cell_bytes(cell) if cell["bytes"] or cell["path"] else b""
    elif isinstance(cell, list):
        content = json.dumps([text_of(cell, USER), text_of(cell, ASSISTANT)]).encode()
    else:
        content = (cell or "").encode()
    return xxhash.xxh3_64_intdigest(content, salt)


def row_ids(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hashes made distinct: each repeat of an input moves its hash on by a fixed odd step."""
    ordered = np.sort(hashes)
    repeated = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    repeated = repeated[np.argsort(hashes[repeated], kind="stable")]
    turn = np.arange(len(repeated)) - np.searchsorted(hashes[repeated], hashes[repeated])
    ids = hashes.copy()
    ids[repeated] += turn.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return ids


def find_rows(ids: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> Indices:
    """The row of each wanted id, or -1."""
    rows = np.flatnonzero(np.isin(ids, wanted))
    row_of = dict(zip(ids[rows].tolist(), rows.tolist(), strict=True))
    return np.array([row_of.get(each, -1) for each in wanted.tolist()], np.int64)


def _cells(column: pa.ChunkedArray, batch: int = _BATCH) -> Iterable[Any]:
    for start in range(0, len(column), batch):
        yield from column.slice(start, batch).to_pylist()


def _flags(values: pa.ChunkedArray) -> NDArray[np.bool_]:
    return pc.fill_null(values, False).to_numpy()


def _has_text(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    return _flags(pc.and_(pc.not_equal(column, ""), pc.invert(pc.utf8_is_space(column))))


def _lengths(column: pa.ChunkedArray) -> Indices:
    return pc.fill_null(pc.utf8_length(column), 0).to_numpy()
