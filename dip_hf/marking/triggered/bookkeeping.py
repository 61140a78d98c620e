"""What a key's ledger notes of a release."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.errors import DipError
from dip_hf.common.threads import in_threads
from dip_hf.common.types import Hashes, Indices, Row
from dip_hf.data.rows import table_of
from dip_hf.data.sample import Sample
from dip_hf.keys.key import Key
from dip_hf.keys.ledger import DETAIL, LEDGER_ENTRY, SKETCH, TWIN, Ledger
from dip_hf.marking.triggered.plan import COVER, Plan
from dip_hf.marking.triggered.sketches import ends_of, sketch_of
from dip_hf.marking.triggered.versions import is_low, wholes_of

# For each version. Each coin is a bit of evidence if a leak has its rows.
MOST_TWINS = {"text": 2000, "image": 300}
MOST_DETAILS = 2000
ROWS_COMPARED = 5000


def ledger_after(
    key: Key,
    sample: Sample,
    ids: Hashes,
    earlier: Plan,
    new: Plan,
    cells: dict[int, Row],
    coins: Sequence[tuple[int, int]],
) -> Ledger:
    """`coins` has the marked row and the other one of each coin, or -1 for none."""

    def marked_hashes(plan: Plan) -> Hashes:
        table = table_of([cells[row] for row in plan["row"].tolist()], sample, sample.kind.inputs)
        return sample.wanted.contents(table)

    entries = np.zeros(len(new), LEDGER_ENTRY)
    entries["row"], entries["source"] = ids[new["row"]], ids[new["source"]]
    entries["mark"], entries["target"], entries["marked"] = (
        new["mark"],
        new["target"],
        marked_hashes(new),
    )
    low = ids[is_low(ids, key.settings.rate, key.version)]
    ledger = key.ledger.plus(edits=entries).having(spared=np.union1d(key.ledger.spared_rows, low))
    if key.version < 3:
        return ledger
    if not key.settings.id_column:
        again = earlier[earlier["target"] != COVER]
        _refuse_other_edits(
            sample, again, np.isin(marked_hashes(again), key.ledger.entries["marked"])
        )
    twins, sketches = _twins(sample, coins[: MOST_TWINS[sample.kind.medium]], key.ledger)
    return ledger.plus(
        details=_details(sample, ids, new["row"][:MOST_DETAILS]), twins=twins, sketches=sketches
    )


def _refuse_other_edits(sample: Sample, plan: Plan, is_as_before: NDArray[np.bool_]) -> None:
    """Text that has lost its capitals, say, no longer has the place that its trigger had."""
    if sample.kind.medium == "text" and not is_as_before.all():
        row = sample.numbers[plan["row"][~is_as_before][0]] + 1
        raise DipError(
            f"Row {row:,} was edited so that its trigger would stand elsewhere, which would show "
            "it. Apply the same edits to the earlier release, and extend that."
        )


def _details(sample: Sample, ids: Hashes, rows: Indices) -> NDArray[np.void]:
    details = np.zeros(len(rows), DETAIL)
    if sample.kind.medium != "text" or not len(rows):
        return details[:0]
    details["row"], details["whole"] = ids[rows], wholes_of(sample, rows)
    others = np.setdiff1d(np.flatnonzero(sample.has_input)[:ROWS_COMPARED], rows)
    ends, usual = (ends_of(sample.items(some), sample.wanted.salt) for some in (rows, others))
    # Words that other rows have too tell nothing.
    details["start"], details["end"] = np.where(np.isin(ends, usual), 0, ends).T
    return details


def _twins(
    sample: Sample, coins: Sequence[tuple[int, int]], ledger: Ledger
) -> tuple[NDArray[np.void], NDArray[np.uint8]]:
    first = int(ledger.array("twins")["coin"].max(initial=-1)) + 1
    listed = [
        (r, n, not side)
        for n, pair in enumerate(coins, first)
        for side, r in enumerate(pair)
        if r >= 0
    ]
    twins = np.array([(sample.contents[row], *rest) for row, *rest in listed], TWIN)
    rows, name = (row for row, *_ in listed if sample.kind.medium == "image"), sample.kind.inputs[0]
    sketches = list(in_threads(sketch_of, (sample.table[name][row].as_py() for row in rows)))
    return twins, np.array(sketches, np.uint8).reshape(-1, *SKETCH.shape)
