"""A text file of records as a part. Every block goes through the reader of whole files."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Indices
from dip_hf.data import parts
from dip_hf.data.edits import Changes
from dip_hf.data.formats.base import FilePart
from dip_hf.data.formats.encoded import Patch, decoded, is_zipped, write_patched
from dip_hf.data.formats.reading import MAX_RECORD_CHARACTERS
from dip_hf.data.formats.records import Block, RecordFile
from dip_hf.data.parts import Excerpt, Piece

USUAL_COMPRESSION = 4


def _excerpt(records: RecordFile, start: int, rows: Indices) -> pa.Table:
    raw = pa.array([records.text[a:b] for a, b in records.spans[rows].tolist()], pa.large_string())
    lead, tail = (
        pa.array(map(f, rows.tolist()), pa.string()) for f in (records.lead, records.tail)
    )
    return pa.table(
        {"start": start + records.spans[rows, 0], "raw": raw, "lead": lead, "tail": tail}
    )


@dataclass(frozen=True, kw_only=True)
class TextPart(FilePart):
    reader: type[RecordFile]

    def weight(self) -> int:
        return self.path.stat().st_size * (USUAL_COMPRESSION if is_zipped(self.path) else 1)

    def rough_count(self) -> int:
        if self.held or is_zipped(self.path) or not (first := next(self._blocks(), None)):
            return 0
        size = len(first[0].text[: first[0].used].encode(self.reading.encoding))
        return len(first[0].spans) * self.path.stat().st_size // size // 2

    def must_be_held(self) -> bool:
        return not self.reader.has_lines(self.path, self.reading)

    @cached_property
    def _all_records(self) -> RecordFile:
        return self.reader(self.path, self.reading)

    def whole(self) -> pa.Table:
        return self._all_records.table

    def _read(self, block: Block) -> RecordFile:
        return self.reader(self.path, self.reading, block)

    def _blocks(self) -> Iterator[tuple[RecordFile, int]]:
        """The records of each block, and the place of its first character in the file."""
        pending, start, lines, head = "", 0, 0, None
        for more in chain(decoded(self.path, self.reading, parts.PIECE_BYTES), [None]):
            pending += more or ""
            text = pending if more is None else self.reader.whole_part(pending)
            records = self._read(Block(text, lines, head, final=more is None))
            if not len(records.spans):
                if len(pending) > MAX_RECORD_CHARACTERS:
                    # Read as an ending, it shows what is wrong with it.
                    self._read(Block(pending, lines, head, final=True))
                    raise records.too_long(1)
                continue
            yield records, start
            used, head = records.used, head or records
            lines += pending.count("\n", 0, used)
            pending, start = pending[used:], start + used

    def pieces(self) -> Iterator[Piece]:
        if self.held:
            return iter([Piece.of(self.whole())])
        return (Piece(each.table, partial(_excerpt, each, start)) for each, start in self._blocks())

    def _reread(self, excerpt: pa.Table) -> RecordFile:
        head, _ = next(self._blocks())
        return self._read(Block(head.joined(excerpt["raw"].to_pylist()), 0, head, final=True))

    def table_of(self, excerpt: pa.Table) -> pa.Table:
        if self.held:
            return excerpt
        return self._reread(excerpt).table if len(excerpt) else pa.table({})

    def _located(self, excerpt: Excerpt) -> tuple[RecordFile, Indices, Indices]:
        """Records that include the excerpt's, with the number and the start of each in the file."""
        if self.held:
            starts = self._all_records.spans[:, 0]
            return self._all_records, np.arange(len(starts)), starts
        return self._reread(excerpt.content), excerpt.numbers, excerpt.content["start"].to_numpy()

    def _patches(self, changes: Changes, excerpt: Excerpt) -> Iterator[Patch]:
        if rows := list(changes.cells):
            records, numbers, starts = self._located(excerpt)
            for row, at in zip(rows, np.searchsorted(numbers, rows).tolist(), strict=True):
                yield starts.item(at), records.raw(at), records.patched(at, changes.cells[row])

    def _removals(self, withheld: Indices, excerpt: Excerpt) -> Iterator[Patch]:
        if not len(withheld):
            return
        if not self.held:
            found = excerpt.content.take(np.searchsorted(excerpt.numbers, withheld)).to_pylist()
            yield from ((each["start"], each["raw"] + each["tail"], "") for each in found)
            if not found[-1]["tail"]:
                # The comma before the last run of withheld rows would end the list.
                first = found[np.argmax(withheld - np.arange(len(found)))]
                yield from [(first["start"] - len(first["lead"]), first["lead"], "")] * bool(
                    first["lead"]
                )
            return
        records, rows = self._all_records, withheld.tolist()
        yield from ((records.spans.item(r, 0), records.raw(r) + records.tail(r), "") for r in rows)
        # Whichever record is now the last ends as the last did: in a list, without a comma.
        last = len(records.spans) - 1
        if rows[-1] == last and not records.tail(last):
            kept = np.setdiff1d(np.arange(last), withheld)
            yield from ((records.spans.item(r, 1), records.tail(r), "") for r in kept[-1:].tolist())

    def write(self, changes: Changes, excerpt: Excerpt, destination: Path) -> None:
        patches = [*self._patches(changes, excerpt), *self._removals(changes.withheld, excerpt)]
        write_patched(self.path, self.reading, sorted(patches), destination)
