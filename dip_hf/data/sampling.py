"""One pass that counts the rows and keeps a keyed sample of them.

A row is kept if its salted hash is low, so the sample does not depend on how the data is cut or
who reads it. Small data is kept whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
import pyarrow as pa
from datasets import Features

from dip_hf.common.errors import DipError
from dip_hf.common.progress import Bar
from dip_hf.common.types import Flags, Hashes
from dip_hf.data.features import plain_types
from dip_hf.data.ids import earlier_repeats
from dip_hf.data.parts import Excerpt, Part, joined
from dip_hf.data.sample import LabelTally, Sample
from dip_hf.data.wanted import Wanted
from dip_hf.kinds.fields import with_fields
from dip_hf.media.images import MissingFile

# The sample is this many times the rate, or else a half to a whole of ENOUGH_ROWS.
SPARE = 4
ENOUGH_ROWS, ENOUGH_ROWS_OF_PART = 10_000, 100
ENOUGH_BYTES = 2**26
MOST_REPEATS = 16
# A silent mark's stand-in learns from its sample, which is bounded whatever the rate.
SILENT_ROWS, SILENT_BYTES, SILENT_IMAGE_BYTES = 120_000, 2**27, 2**28


@dataclass(frozen=True)
class PartSample:
    excerpt: Excerpt
    table: pa.Table
    share: float
    total: int
    tally: LabelTally


@dataclass(frozen=True)
class Sampler:
    """All that a worker is told."""

    wanted: Wanted
    keeps_all: bool
    enough: int
    """A part's sample is thinned while it has more rows than this, or more bytes than `room`."""
    room: float

    @classmethod
    def over(cls, parts: int, wanted: Wanted, *, keeps_all: bool) -> Self:
        silent_room = SILENT_IMAGE_BYTES if wanted.kind.medium == "image" else SILENT_BYTES
        rows, room = (SILENT_ROWS, silent_room) if wanted.silent else (ENOUGH_ROWS, ENOUGH_BYTES)
        return cls(wanted, keeps_all, max(rows // parts, ENOUGH_ROWS_OF_PART), room / parts)

    def passes(self, hashes: Hashes, share: float) -> Flags:
        if self.keeps_all:
            return np.ones(len(hashes), bool)
        return self._low(hashes, share) | self.wanted.known.may_hold(hashes)

    def _low(self, hashes: Hashes, share: float) -> Flags:
        low = hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1))
        low[low] = earlier_repeats(hashes[low]) < MOST_REPEATS
        return low

    def __call__(self, part: Part) -> PartSample:
        kind, share, total, tally = self.wanted.kind, 1.0, 0, LabelTally()
        least_share = 1 if self.keeps_all else SPARE * self.wanted.rate
        tallies = kind.task == "classification" and not self.keeps_all
        kept: list[Excerpt] = []
        with Bar("Reading", unit=" rows") as bar:
            for piece, excerpt in part.pieces():
                table = with_fields(piece, kind.columns)
                hashes = self._hashes(table, total)
                rows = np.flatnonzero(self.passes(hashes, share))
                kept.append(Excerpt(excerpt(rows), total + rows, hashes[rows]))
                if share > least_share:
                    share, kept = self._thinned(Excerpt.joined(kept), share, least_share)
                if tallies and kind.label in table.column_names:
                    tally.add(table[kind.label])
                total += len(table)
                bar.update(len(table))
        pa.default_memory_pool().release_unused()
        whole = Excerpt.joined(kept)
        return PartSample(whole, part.table_of(whole.content), share, total, tally)

    def _hashes(self, table: pa.Table, before: int) -> Hashes:
        try:
            return self.wanted.hashes(table)
        except MissingFile as error:
            rows = enumerate(table.select(self.wanted.kind.content).to_pylist(), before + 1)
            row = next(number for number, cells in rows if repr(error.path) in repr(cells))
            raise DipError(
                f"Row {row} names the file {error.path}, which does not exist."
            ) from None

    def _thinned(self, kept: Excerpt, share: float, least: float) -> tuple[float, list[Excerpt]]:
        row_bytes = kept.content.nbytes / max(1, len(kept.hashes))
        enough = min(self.enough, max(ENOUGH_ROWS_OF_PART, self.room / (row_bytes or 1)))
        while share > least and self._low(kept.hashes, share).sum() > enough:
            share = max(share / 2, least)
            # Arrow would keep the memory of earlier pieces beside the copy that follows.
            pa.default_memory_pool().release_unused()
        return share, [kept.where(self.passes(kept.hashes, share))]

    def gathered(self, found: Sequence[PartSample], features: Features) -> Sample:
        """The parts' samples as one, at the smallest of their shares."""
        *starts, total = accumulate((each.total for each in found), initial=0)
        excerpts = [(start, each.excerpt) for start, each in zip(starts, found, strict=True)]
        numbers = np.concatenate([start + excerpt.numbers for start, excerpt in excerpts])
        hashes = np.concatenate([excerpt.hashes for _, excerpt in excerpts])
        table = plain_types(
            with_fields(joined([each.table for each in found]), self.wanted.kind.columns)
        )
        everything = Excerpt(table, numbers, hashes)
        kept = everything.where(self.passes(hashes, min(each.share for each in found)))
        return Sample(
            table=kept.content,
            features=features,
            kind=self.wanted.kind,
            total=total,
            numbers=kept.numbers,
            wanted=self.wanted,
            hashes=kept.hashes,
            tally=sum((each.tally for each in found), LabelTally()),
            excerpts=excerpts,
        )
