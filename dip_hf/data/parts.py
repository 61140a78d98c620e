"""Data is a list of parts, each of which is read a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Flags, Hashes, Indices
from dip_hf.data.features import plain_types

LARGE_BYTES = 2**27
PIECE_BYTES = 2**23
LEAST_ROW_BYTES = 64


def weight(size: int, rows: int) -> int:
    """What data costs to hold whole, in bytes."""
    return max(size, LEAST_ROW_BYTES * rows)


def is_large(weights: Iterable[int]) -> bool:
    total = 0
    return any((total := total + each) > LARGE_BYTES for each in weights)


def rows_in_piece(size: int, rows: int) -> int:
    return max(1, rows * PIECE_BYTES // max(1, weight(size, rows)))


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    try:
        filled = [table for table in tables if len(table)] or [*tables[:1]] or [pa.table({})]
        return pa.concat_tables(filled, promote_options="permissive")
    except pa.ArrowException as error:
        raise DipError(f"The files do not have the same columns: {error}") from None


class Piece(NamedTuple):
    table: pa.Table
    excerpt: Callable[[Indices], pa.Table]
    """What the part needs, to read and rewrite these rows later."""

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        plain = plain_types(table)
        return cls(plain, lambda rows: plain if len(rows) == len(plain) else plain.take(rows))


class Part(ABC):
    """A file or dataset that can be read more than once."""

    @abstractmethod
    def pieces(self) -> Iterator[Piece]: ...

    def rough_count(self) -> int:
        """No more rows than it very likely has, if that is known without reading it."""
        return 0

    def table_of(self, excerpt: pa.Table) -> pa.Table:
        return excerpt

    def whole(self) -> pa.Table:
        return joined([piece.table for piece in self.pieces()])


@dataclass(frozen=True)
class Tables(Part):
    read: Callable[[], Iterable[pa.Table]]

    def pieces(self) -> Iterator[Piece]:
        return map(Piece.of, self.read())


@dataclass(frozen=True)
class Excerpt:
    """Some rows of one part, as its pieces gave them."""

    content: pa.Table
    numbers: Indices
    hashes: Hashes

    def where(self, wanted: Flags) -> Excerpt:
        if wanted.all():
            return self
        return Excerpt(self.content.filter(wanted), self.numbers[wanted], self.hashes[wanted])

    @staticmethod
    def joined(some: Sequence[Excerpt]) -> Excerpt:
        return Excerpt(
            joined([each.content for each in some]),
            np.concatenate([np.zeros(0, np.int64), *(each.numbers for each in some)]),
            np.concatenate([np.zeros(0, np.uint64), *(each.hashes for each in some)]),
        )
