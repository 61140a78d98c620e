"""Data that is too large to hold: one pass counts its rows and keeps a keyed sample of them.

A row is kept if the salted hash of its input is low, so the sample does not depend on how the
data is cut or who reads it. Marking then works on the sample alone.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tqdm.auto import tqdm

from dip_hf import keyed
from dip_hf.errors import DipError
from dip_hf.key import MAX_MARKED_ROWS, Key
from dip_hf.marking.budget import rows_at
from dip_hf.marking.columns import Columns
from dip_hf.marking.rows import (
    Census,
    Indices,
    hashes_of,
    in_steps,
    may_have_id,
    plain_types,
    turns,
)
from dip_hf.tasks.classification import check_classes

LARGE_BYTES = 2**27
PIECE_BYTES = 2**23
LEAST_ROW_BYTES = 64
# The sample is this many times the rate, or else a half to a whole of ENOUGH_ROWS.
SPARE = 4
ENOUGH_ROWS, ENOUGH_ROWS_OF_PART = 10_000, 100
MOST_REPEATS = 16

Hashes = NDArray[np.uint64]
Run = Callable[[Sequence[Callable[[], Any]]], list[Any]]
"""Does jobs, here or on a cluster, and gives their results in order."""


def one_by_one(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    return [job() for job in tqdm(jobs, unit="file", delay=2, leave=False, disable=len(jobs) < 2)]


def weight(size: int, rows: int) -> int:
    """What data costs to hold whole, in bytes."""
    return max(size, LEAST_ROW_BYTES * rows)


def is_large(weights: Iterable[int]) -> bool:
    total = 0
    return any((total := total + each) > LARGE_BYTES for each in weights)


def rows_in_piece(size: int, rows: int) -> int:
    return max(1, rows * PIECE_BYTES // max(1, weight(size, rows)))


class Piece(NamedTuple):
    table: pa.Table
    excerpt: Callable[[Indices], pa.Table]
    """What the part needs, to read and rewrite these rows later."""


class Part(ABC):
    """A file or dataset that can be read, a piece at a time, more than once."""

    @abstractmethod
    def pieces(self) -> Iterator[Piece]: ...

    def table_of(self, excerpt: pa.Table) -> pa.Table:
        return excerpt


@dataclass(frozen=True)
class Tables(Part):
    read: Callable[[], Iterable[pa.Table]]

    def pieces(self) -> Iterator[Piece]:
        for table in map(plain_types, self.read()):
            yield Piece(table, table.take)


@dataclass(frozen=True)
class Kept:
    """Rows of one part."""

    excerpt: pa.Table
    numbers: Indices
    hashes: Hashes

    def where(self, wanted: NDArray[np.bool_]) -> "Kept":
        if wanted.all():
            return self
        return Kept(self.excerpt.filter(wanted), self.numbers[wanted], self.hashes[wanted])

    @staticmethod
    def joined(some: Sequence["Kept"]) -> "Kept":
        return Kept(
            joined([each.excerpt for each in some]),
            np.concatenate([np.zeros(0, np.int64), *(each.numbers for each in some)]),
            np.concatenate([np.zeros(0, np.uint64), *(each.hashes for each in some)]),
        )


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    try:
        filled = [table for table in tables if len(table)] or [*tables[:1]] or [pa.table({})]
        return pa.concat_tables(filled, promote_options="permissive")
    except pa.ArrowException as error:
        raise DipError(f"The files do not have the same columns: {error}") from None


@dataclass(frozen=True)
class Sifted:
    kept: Kept
    table: pa.Table
    share: float
    total: int
    labels: Counter[Any]


@dataclass(frozen=True)
class Sieve:
    """All that a worker is told. It cannot work out the secret or the targets from it."""

    columns: Columns
    salt: int
    least_share: float
    enough: int
    earlier: Hashes
    """Ids from the ledger of an earlier release, in steps. Their rows are always kept."""

    def passes(self, hashes: Hashes, share: float) -> NDArray[np.bool_]:
        low = hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1))
        low[low] = turns(hashes[low]) < MOST_REPEATS
        return low | may_have_id(hashes, self.earlier)

    def __call__(self, part: Part) -> Sifted:
        share, total, labels = 1.0, 0, Counter[Any]()
        kept: list[Kept] = []
        with tqdm(desc="Reading", unit=" rows", delay=2, leave=False) as bar:
            for table, excerpt in part.pieces():
                if self.columns.inputs[0] in table.column_names:
                    hashes = hashes_of(table[self.columns.inputs[0]], self.salt)
                    rows = np.flatnonzero(self.passes(hashes, share))
                    kept.append(Kept(excerpt(rows), total + rows, hashes[rows]))
                if share > self.least_share:
                    share, kept = self._thinned(share, Kept.joined(kept))
                if (
                    self.columns.task == "classification"
                    and self.columns.label in table.schema.names
                ):
                    counted = pc.value_counts(table[self.columns.label].drop_null())
                    labels.update(
                        dict(zip(*(a.to_pylist() for a in counted.flatten()), strict=True))
                    )
                    check_classes(len(labels))
                total += len(table)
                bar.update(len(table))
        whole = Kept.joined(kept)
        return Sifted(whole, part.table_of(whole.excerpt), share, total, labels)

    def _thinned(self, share: float, kept: Kept) -> tuple[float, list[Kept]]:
        while share > self.least_share and self.passes(kept.hashes, share).sum() > self.enough:
            share = max(share / 2, self.least_share)
        return share, [kept.where(self.passes(kept.hashes, share))]


@dataclass(frozen=True)
class Sample:
    table: pa.Table
    census: Census
    parts: list[tuple[int, Kept]]
    """For each part, the number of its first row and what was kept of it."""


class Survey:
    def __init__(self, parts: Sequence[Part], run: Run = one_by_one) -> None:
        self.parts, self.run = parts, run
        self.latest: Sample | None = None

    @cached_property
    def head(self) -> pa.Table:
        """The first rows, which show the columns."""
        tables = (piece.table for part in self.parts for piece in part.pieces())
        return next(filter(len, tables), pa.table({}))

    def sample(self, columns: Columns, secret: str, rate: float, earlier: Key | None) -> Sample:
        ids = [earlier.ledger.entries[n] for n in ("row", "source", "marked")] if earlier else []
        enough = max(ENOUGH_ROWS // len(self.parts), ENOUGH_ROWS_OF_PART)
        known = np.unique(in_steps(np.concatenate([np.zeros(0, np.uint64), *ids])))
        sieve = Sieve(columns, keyed.row_salt(secret), min(1.0, SPARE * rate), enough, known)
        self.latest = None
        found: list[Sifted] = self.run([partial(sieve, part) for part in self.parts])

        starts = np.cumsum([0, *(each.total for each in found)]).tolist()
        if rows_at(rate, starts[-1]) > MAX_MARKED_ROWS:
            raise DipError(
                f"A key holds at most {MAX_MARKED_ROWS:,} marked rows. For {starts[-1]:,} rows, "
                f"use a rate of {MAX_MARKED_ROWS / starts[-1] / 2:.1g} or less."
            )
        hashes = np.concatenate([each.kept.hashes for each in found])
        numbers = [start + each.kept.numbers for start, each in zip(starts, found, strict=False)]
        wanted = sieve.passes(hashes, min(each.share for each in found))
        labels = sum((each.labels for each in found), Counter[Any]())
        self.latest = Sample(
            plain_types(joined([each.table for each in found])).filter(wanted),
            Census(starts[-1], np.concatenate(numbers)[wanted], labels),
            [(start, each.kept) for start, each in zip(starts, found, strict=False)],
        )
        return self.latest


def survey_if_large(table: pa.Table) -> pa.Table | Survey:
    if not is_large([weight(table.nbytes, len(table))]):
        return table
    step = rows_in_piece(table.nbytes, len(table))
    return Survey([Tables(lambda: (table.slice(at, step) for at in range(0, len(table), step)))])
