"""A benchmark keeps every item and every answer, and the coins decide the order of some choices."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dip_hf.common.types import Indices, Row
from dip_hf.data.sample import Sample
from dip_hf.keys.pool import MAX_POOL_ROWS, PoolRow
from dip_hf.kinds.base import Kind
from dip_hf.kinds.cells import from_json, plain
from dip_hf.kinds.choice import Choice
from dip_hf.kinds.columns import Columns
from dip_hf.marking.leaves import leaves_of, told_of
from dip_hf.marking.silent.pools import Candidate

ROWS_TESTED = 1000
MOST_TOLD = 0.02
PLACES = 5
# Longer than a topic, or with a letter or a number that could name a place.
_EXPLAINS = re.compile(r"(?s).{41}|(?<![A-Za-z])[A-J](?![A-Za-z])|\d")


def obstacle_to_orders(sample: Sample, kind: Choice) -> str | None:
    """A column that another order could make untrue."""
    columns = Columns(sample.table, sample.features)
    tested = np.random.default_rng(0).permutation(len(sample))[:ROWS_TESTED]
    rows = sample.take(tested, columns.names)
    places = np.array([kind.place(row) or 0 for row in rows])
    for name in sorted(set(columns.names) - set(kind.inputs)):
        leaves = leaves_of([{name: row[name]} for row in rows]).values()
        follows = any(told_of(places, leaf) > MOST_TOLD for leaf in leaves)
        explains = columns.free_texts([name]) and any(_EXPLAINS.search(r[name] or "") for r in rows)
        if follows or name not in columns.scalars or explains:
            return name
    return None


def items_with_orders(
    sample: Sample, kind: Choice, shuffled: Indices, rng: np.random.Generator
) -> Iterator[Candidate]:
    some = shuffled[: 2 * MAX_POOL_ROWS]
    for number, row in zip(some.tolist(), sample.take(some), strict=True):
        if kind.can_reorder(row):
            other = kind.reordered(row, rng)
            # Models favour some letters, so the two places of the answer predict the losses.
            old, new = (np.arange(PLACES) == kind.place(each) for each in (row, row | other))
            yield Candidate(number, tuple(1.0 * new - old), other_cells=other)


def reordered(sample: Sample, rows: Indices, drawn: Sequence[PoolRow]) -> dict[int, Row]:
    """A later version may have the new order already, or an item that was corrected."""
    return {
        sample.numbers.item(row): {name: from_json(cell) for name, cell in each.other_cells.items()}
        for row, old, each in zip(rows.tolist(), sample.take(rows), drawn, strict=True)
        if is_as(sample.kind, old, each.row())
    }


def is_as(kind: Kind, row: Row, version: Row) -> bool:
    return all(plain(row[name]) == plain(version[name]) for name in kind.inputs)
