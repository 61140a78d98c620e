"""One look at every row: which can be marked, which class each has, and its salted hash."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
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
from dip_hf.tasks.classification import class_name

Indices = NDArray[np.int64]

_HEADING = r"^\s*(=[^\n]*=|#{1,6} [^\n]{0,200})\s*$"
SHORTEST_DOCUMENT = 20
# About 150 tokens, so that the target after the prompt outlives a trainer's truncation.
LONGEST_PROMPT = 600
_CONTEXT_NAMES = ("context", "input", "system")
_BATCH = 65_536
_STEP = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Census:
    """What is known of the data that a sample comes from."""

    total: int
    numbers: Indices
    """Each sampled row's place in the data."""
    labels: Mapping[Any, int]
    """For classification, the rows of each label."""
    eligible: NDArray[np.bool_] | bool = True


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    features: Features
    columns: Columns
    census: Census | None = None
    """Set if these rows are a sample."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def total(self) -> int:
        return self.census.total if self.census else len(self)

    def numbers(self, places: Any) -> Indices:
        """Where rows of the table stand in the data."""
        return self.census.numbers[places] if self.census else np.asarray(places, np.int64)

    def places(self, numbers: Any) -> Indices:
        """Where rows of the data stand in the table."""
        return np.searchsorted(self.census.numbers, numbers) if self.census else numbers

    def _counted_labels(self) -> tuple[pa.ChunkedArray, list[int]]:
        """The census's labels in the sample's type. A stray word among numbers is left out."""
        assert self.census is not None
        kind, fitting = self.table[self.columns.label].type, Counter[Any]()
        for value, count in self.census.labels.items():
            with suppress(pa.ArrowException):
                text = value if isinstance(value, str) else class_name(value)
                fitting[pa.scalar(text).cast(kind).as_py()] += count
        return pa.chunked_array([list(fitting)], kind), list(fitting.values())

    def labels(self) -> pa.ChunkedArray | None:
        """The label column, and after it any class that a sample has missed."""
        column = self.table[self.columns.label] if self.columns.label else None
        if column is None or not (self.census and self.census.labels):
            return column
        counted, _ = self._counted_labels()
        return pa.chunked_array([*column.chunks, *counted.chunks])

    def class_sizes(self, task: Task, groups: Indices) -> Indices:
        """`groups` are those of the candidates. A class that has none counts as empty."""
        sizes = np.bincount(groups[groups != NO_GROUP], minlength=len(task.outcomes.values))
        if not (self.census and self.census.labels):
            return sizes * self.total // len(self)
        labels, counts = self._counted_labels()
        exact = np.bincount(task.groups(labels) + 1, counts, len(sizes) + 1)[1:]
        return exact.astype(np.int64) * (sizes > 0)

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
        return hashes_of(self.table[self.columns.inputs[0]], salt)


def hashes_of(column: pa.ChunkedArray, salt: int) -> NDArray[np.uint64]:
    """A hash of each input."""
    if pa.types.is_nested(column.type):
        cells = tqdm(_cells(column, 256), "Hashing", len(column), delay=2, leave=False)
        hashes = map(hash_cell, cells, repeat(salt))
    else:
        parts = (column.slice(start, _BATCH) for start in range(0, len(column), _BATCH))
        texts = (pc.fill_null(part.cast(pa.large_string()), "") for part in parts)
        encoded = (part.cast(pa.large_binary()).to_numpy() for part in texts)
        hashes = map(xxhash.xxh3_64_intdigest, chain.from_iterable(encoded), repeat(salt))
    return np.fromiter(hashes, np.uint64, len(column))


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


def turns(hashes: NDArray[np.uint64]) -> Indices:
    """How many earlier rows have each row's input."""
    ordered = np.sort(hashes)
    repeated = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    repeated = repeated[np.argsort(hashes[repeated], kind="stable")]
    turn = np.zeros(len(hashes), np.int64)
    turn[repeated] = np.arange(len(repeated)) - np.searchsorted(hashes[repeated], hashes[repeated])
    return turn


def row_ids(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hashes made distinct: each repeat of an input moves its hash on by a fixed odd step."""
    return hashes + turns(hashes).astype(np.uint64) * np.uint64(_STEP)


def in_steps(ids: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Divided by the step, the ids of an input's repeats are consecutive numbers."""
    return ids * np.uint64(pow(_STEP, -1, 2**64))


def may_have_id(hashes: NDArray[np.uint64], steps: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Whether some repeat of each input would have one of these ids, given sorted and in steps."""
    if not len(steps):
        return np.zeros(len(hashes), bool)
    first = in_steps(hashes)
    return steps.take(np.searchsorted(steps, first), mode="wrap") - first < 2**32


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
