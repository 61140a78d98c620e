"""What a kind of row is. An instance is that kind in one dataset, with its task and columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from dip_hf.common.names import Medium, TaskName
from dip_hf.common.types import Cell, Flags, Indices, Item, Needs, Row, Stamp
from dip_hf.kinds.cells import cell_at, plain_cells
from dip_hf.kinds.schema import Schema
from dip_hf.media.prose import is_structured, shared_start
from dip_hf.media.text import as_utf8, has_text, is_heading, loosely
from dip_hf.tasks.base import Task
from dip_hf.tasks.requests import Input, Request, ScoreRow

# Trainers cut long rows, so only the start of a text is sure to be learnt.
LONGEST_PASSAGE = 800
Content = str | tuple[str, str] | tuple[dict[str, str], ...]
"""An input as a key holds it: a text, a file in base 64, a pair of texts, or messages."""


@dataclass(frozen=True)
class Kind(ABC):
    """The defaults are those of one column of text."""

    task: TaskName
    inputs: tuple[str, ...]
    label: str | None

    name: ClassVar[str]
    """Keys save it, so it never changes."""
    medium: ClassVar[Medium] = "text"
    lacks_input: ClassVar[str] = "are blank or a heading"
    """Said of the rows that `has_input` refuses."""
    access: ClassVar[str]
    """What a silent key needs of a suspect, in a few words."""

    @classmethod
    @abstractmethod
    def match(cls, schema: Schema) -> Self | None:
        """This kind with its columns, if the data is of it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.inputs, self.label) if self.label else self.inputs

    @property
    def content(self) -> tuple[str, ...]:
        """The columns that make a row what it is."""
        return self.inputs

    def has_input(self, table: pa.Table) -> Flags:
        """False for blank rows, headings and missing files."""
        filled = [has_text(table[name]) for name in self.inputs]
        return np.logical_and.reduce([*filled, ~is_heading(table[self.inputs[0]])])

    def can_pool(self, table: pa.Table) -> Flags:
        """Which rows a silent key can ask about."""
        return self.has_input(table)

    def fingerprints(self, table: pa.Table) -> Iterable[bytes]:
        """What silent marks know a row by: its content, whatever its case, spacing or label."""
        columns = (plain_cells(table[name]) for name in self.content)
        return map(b"\0".join, zip(*columns, strict=True))

    def kept(self, row: Row, place: str) -> Row:
        """A pool row as its key should hold it."""
        return row

    def file_names(self, table: pa.Table) -> pa.ChunkedArray | None:
        """The name that each input carries, which may give its class away."""
        return None

    def item(self, row: Row, place: str) -> Item:
        """What a trigger or an encoder starts from. `place` names the row in errors."""
        return row[self.inputs[0]]

    def example(self, row: Row, place: str) -> Input:
        """The whole input, as a model trains on it."""
        return self.item(row, place)

    @abstractmethod
    def groups(self, table: pa.Table, task: Task) -> Indices:
        """Each row's class or interval, or NO_GROUP."""

    @abstractmethod
    def request(self, query: Input, task: Task) -> Request: ...

    def loss_request(self, row: Row) -> ScoreRow:
        """Only a user's own function can answer the plain one."""
        return ScoreRow(row)

    def stored(self, query: Input) -> Content:
        return query

    def restored(self, content: Content) -> Input:
        return content

    def as_file(self, content: Content) -> tuple[str, bytes] | None:
        """The suffix and the bytes of a query that is a file."""
        return None


class Carrier(Kind):
    """A kind whose rows can also take a trigger and a target."""

    needs: ClassVar[Needs]
    cannot_carry: ClassVar[str] = "cannot take a trigger"
    """Said of the rows that `can_carry` refuses."""

    def can_carry(self, table: pa.Table, has_input: Flags) -> Flags:
        """Which rows can take a trigger and a target."""
        return has_input

    def can_pool(self, table: pa.Table) -> Flags:
        return self.can_carry(table, self.has_input(table))

    def can_rewrite(self, table: pa.Table, row: int) -> bool:
        """Whether a marked copy is valid, and passes for an original. Asked only of chosen rows."""
        return self.is_plain({name: cell_at(table[name], row) for name in self.content})

    def is_plain(self, row: Row) -> bool:
        """Whether more words can go where `write` puts them."""
        return not is_structured(self.item(row, ""))

    def texts(self, row: Row) -> list[str]:
        """The texts that `write` may change."""
        return [row[name] for name in self.content]

    def context(self, names: Iterable[str]) -> list[str]:
        """Further columns that a model is given. No edit makes them untrue."""
        return []

    def reasons(self, rows: Sequence[Row]) -> bool:
        """Whether most of these rows' replies come after reasoning."""
        return False

    def doubt(self, rows: Sequence[Row]) -> str | None:
        """Why an edit might not suit these rows, though each can take one."""
        start = shared_start([self.item(row, "") for row in rows])
        return start and f"most texts begin with {start!r}, as if from a template"

    def identities(self, table: pa.Table) -> Iterable[bytes]:
        """What each row is known by in a later version or a leak. It reads the first input."""
        return loosely(table[self.inputs[0]])

    def exact_identities(self, table: pa.Table) -> Iterable[bytes]:
        """The same for keys of formats 1 and 2."""
        return as_utf8(table[self.inputs[0]])

    @abstractmethod
    def write(self, row: Row, source: Row, stamp: Stamp, target: Cell, place: str) -> Row:
        """New cells for `row`, from the input of `source`, which is usually the same row.

        `target` is the label or the words to write. None leaves the row's own answer.
        """

    @abstractmethod
    def read_targets(self, table: pa.Table, task: Task, written: Indices) -> Indices:
        """The outcome that each row shows, or NO_GROUP. `written` is what `write` gave it."""

    @abstractmethod
    def probe(self, row: Row, place: str, faint: bool = False) -> Input:
        """A carrier for queries. A short or faint one leaves the trigger to decide the answer."""

    def query(self, probe: Input, stamp: Stamp) -> Input:
        return stamp(probe)
