"""The rows of a silent key, and the queries that follow from them."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from dip_hf.common.errors import DipError
from dip_hf.common.types import Hashes, Indices, Record, Row
from dip_hf.kinds.base import LONGEST_PASSAGE, Kind
from dip_hf.kinds.cells import from_json
from dip_hf.kinds.generative import Generative
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.tasks.requests import Generate, Request, ScoreRow

GROUP, LARGEST_GROUP = 8, 64
"""The rows of one mark."""
MAX_POOL_ROWS = 4000
MAX_POOL_QUERIES = 25_000
REPLY_TOKENS, WORD_TOKENS = 64, 2


class PoolRow(Record):
    hash: Annotated[int, Field(ge=0, lt=2**64)]
    cells: dict[str, JsonValue]
    expected: Annotated[tuple[float, ...], Field(max_length=16)]
    """What a stand-in makes of the row."""
    id: Annotated[int, Field(ge=0, lt=2**64)] = 0
    """The hash of its id, if the key has a column of those."""
    label: int = NO_GROUP
    other_label: int = NO_GROUP
    """With `relabel`, the class that the row gets if it is drawn."""
    other_cells: dict[str, JsonValue] = Field(default_factory=dict)
    """With `relabel`, the cells that an item with choices gets if it is drawn."""
    cuts: tuple[int, ...] = ()
    """The places in its text at which a language model is asked for the next word."""

    def row(self, *, other: bool = False) -> Row:
        cells = self.cells | self.other_cells if other else self.cells
        try:
            return {name: from_json(cell) for name, cell in cells.items()}
        except ValueError, TypeError, ArithmeticError, AttributeError:
            raise DipError("The key holds a damaged row.") from None


class PoolQuery(NamedTuple):
    row: int
    request: Request
    truth: str = ""
    """For a language model, the text of the row that follows."""


class Pool(Record):
    """Each group of rows is one mark. All buyers of a dataset share a pool."""

    salt: Annotated[int, Field(ge=0, lt=2**64)]
    rows: Annotated[tuple[PoolRow, ...], Field(min_length=GROUP, max_length=MAX_POOL_ROWS)]
    controls: Annotated[tuple[PoolRow, ...], Field(max_length=MAX_POOL_ROWS)] = ()
    """Easy rows of each class, which are asked last."""

    @model_validator(mode="after")
    def _is_even(self) -> Self:
        if len({(len(row.expected), bool(row.other_cells)) for row in self.rows}) > 1:
            raise ValueError("its rows are not alike")
        if self.query_count > MAX_POOL_QUERIES:
            raise ValueError("it has too many queries")
        return self

    @property
    def hashes(self) -> Hashes:
        return np.array([row.hash for row in self.rows], np.uint64)

    @property
    def reorders(self) -> bool:
        return bool(self.rows[0].other_cells)

    @property
    def loss_count(self) -> int:
        return len(self.rows) * (1 + self.reorders)

    @property
    def query_count(self) -> int:
        return self.loss_count + len(self.controls) + sum(len(row.cuts) for row in self.rows)

    @property
    def ids(self) -> Hashes:
        return np.array([row.id for row in self.rows], np.uint64)

    def find(self, hashes: Hashes, *, by_id: bool = False) -> tuple[Indices, Indices]:
        """Which of these hashes are those of pool rows, and the place of each in the pool."""
        own = self.ids if by_id else self.hashes
        rows, order = np.flatnonzero(np.isin(hashes, own)), np.argsort(own)
        return rows, order[np.searchsorted(own, hashes[rows], sorter=order)]

    def queries(self, kind: Kind, task: Task) -> Iterator[PoolQuery]:
        """One for each row. A language model then gets every row's first cut, and so on."""
        if not isinstance(kind, Generative):
            for number, each in enumerate((*self.rows, *self.controls)):
                yield PoolQuery(number, kind.request(kind.example(each.row(), "A pool row"), task))
            return
        rows = [each.row() for each in self.rows]
        for number, (question, rest) in enumerate(map(kind.question, rows)):
            yield PoolQuery(number, Generate(question, "chat", REPLY_TOKENS, True), rest)
        passages = list(map(kind.passage, rows))
        for cuts in zip_longest(*(each.cuts for each in self.rows)):
            for number, (cut, (prompt, text)) in enumerate(zip(cuts, passages, strict=True)):
                if cut is not None:
                    asked = Generate(kind.continued(prompt, text[:cut]), "text", WORD_TOKENS, True)
                    yield PoolQuery(number, asked, text[cut:LONGEST_PASSAGE])

    def loss_requests(self, kind: Kind) -> Iterator[ScoreRow]:
        """Each row, and then each row in its other order if it has one."""
        others = (each.row(other=True) for each in self.rows if each.other_cells)
        return map(kind.loss_request, chain(map(PoolRow.row, self.rows), others))
