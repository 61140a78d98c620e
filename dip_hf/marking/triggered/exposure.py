"""Refuse a later version that would give earlier marks away."""

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.types import Hashes
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.kinds.cells import rows_in
from dip_hf.marking.triggered.sketches import distances, ends_of, sketches_in
from dip_hf.marking.triggered.versions import wholes_of
from dip_hf.marking.way import ANOTHER_COPY

FEWEST_OF_ANOTHER = 3
# In levels of 255: what saving an image again, or a trigger, changes.
SAME_PICTURE = 9
_REMEDY = (
    "Beside the earlier release, it would show the trigger. Restore or remove such rows, or make "
    "the new version from the earlier release."
)


def refuse_exposure(source: Source, sample: Sample, key: Key, ids: Hashes) -> None:
    ledger, contents = key.ledger, sample.contents
    theirs = np.setdiff1d(ledger.array("siblings"), ledger.entries["marked"])
    if np.isin(theirs, contents).sum() >= FEWEST_OF_ANOTHER:
        raise DipError(ANOTHER_COPY)
    entries = ledger.entries
    is_lost = ~(np.isin(entries["row"], ids) | np.isin(entries["marked"], contents))
    if key.version < 3 and is_lost.all():
        raise DipError(
            "No marked row of the earlier release is in this version, byte for byte. If they were "
            f"tidied, each would now ship without its mark. {_REMEDY}"
        )
    if key.version < 3:
        _refuse_lookalikes(sample, key, ids)
    if is_lost.any() and not key.settings.id_column:
        find = _edited_picture if sample.kind.medium == "image" else _edited_text
        if (row := find(source, sample, key, entries["row"][is_lost])) is not None:
            raise DipError(f"Row {row + 1:,} is an edited form of a marked row. {_REMEDY}")


def _refuse_lookalikes(sample: Sample, key: Key, ids: Hashes) -> None:
    """Formats 1 and 2 tell rows with one first input apart only by their order."""
    entries, hashes = key.ledger.entries, sample.hashes
    unmarked = entries["row"][~np.isin(entries["marked"], hashes)]
    rows = np.flatnonzero(np.isin(hashes, hashes[np.isin(ids, unmarked)]))
    if len(np.unique(wholes_of(sample, rows))) > len(np.unique(hashes[rows])):
        raise DipError(
            "Marked rows share their first input with other rows, and this key is too old to tell "
            "which is which. Make the new version from the earlier release."
        )


def _edited_text(source: Source, sample: Sample, key: Key, lost: Hashes) -> int | None:
    details, kind, before = key.ledger.array("details"), sample.carrier, 0
    details = details[np.isin(details["row"], lost)]
    known = np.setdiff1d([details["start"], details["end"]], np.zeros(1, np.uint64))
    for table in source.tables() if len(known) else ():
        rows = rows_in(table.select(kind.inputs))
        ends = ends_of([kind.item(row, "") or "" for row in rows], key.salt)
        if len(found := np.flatnonzero(np.isin(ends, known).any(axis=1))):
            return before + found.item(0)
        before += len(table)
    return None


def _edited_picture(source: Source, sample: Sample, key: Key, lost: Hashes) -> int | None:
    """Some pictures resemble others by chance, so it takes most of the lost ones."""
    twins, sketches = key.ledger.array("twins"), key.ledger.array("sketches")
    sketches = sketches[np.isin(twins["input"], lost)] if len(sketches) else sketches
    before, found = 0, dict[int, int]()
    for table in source.tables() if len(sketches) else ():
        for batch in sketches_in(table[sample.kind.inputs[0]]):
            ours, rows = np.nonzero(distances(sketches, batch) < SAME_PICTURE)
            found |= dict(zip(ours.tolist(), (before + rows).tolist(), strict=True))
            if len(found) > max(1, len(sketches) // 2):
                return min(found.values())
            before += len(batch)
    return None
