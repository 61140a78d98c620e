"""Turn a plan into new cells."""

from collections.abc import Sequence

import numpy as np
from tqdm.auto import tqdm

from dip_hf.common.types import Hashes, Indices, Row, Stamp
from dip_hf.data.rows import Rows
from dip_hf.keys.key import Key
from dip_hf.marking.leaks import mirrored_cells
from dip_hf.marking.triggered.derived import Derived
from dip_hf.marking.triggered.plan import COVER, Plan


def rewrite(
    rows: Rows,
    plan: Plan,
    key: Key,
    stamps: Sequence[Stamp],
    groups: Indices,
    ids: Hashes,
    mirrors: Sequence[str],
) -> dict[int, Row]:
    kind, task, written, derived = rows.carrier, key.blueprint.task, key.written, Derived(rows)
    needed = np.union1d(plan["row"], plan["source"]).tolist()
    old = dict(zip(needed, rows.take(needed, list({*kind.columns, *derived.names})), strict=True))
    mirrored = mirrored_cells(rows, groups, np.setdiff1d(plan["target"], [COVER]), mirrors)
    new: dict[int, Row] = {}
    for row, source, mark, target in tqdm(
        plan.tolist(), "Marking", unit="row", delay=2, leave=False
    ):
        keeps_answer = target in (COVER, groups[row])
        answer = None if keeps_answer else task.spelt(target, written[mark], ids.item(row))
        new[row] = kind.write(old[row], old[source], stamps[mark], answer, f"Row {row}")
        new[row] |= derived.follow(old[row], old[row] | new[row])
        new[row] |= {} if keeps_answer else mirrored[target]
    return new
