"""Turn a plan into new cells."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from dip_hf.common.progress import counted
from dip_hf.common.threads import in_threads
from dip_hf.common.types import Hashes, Indices, Row
from dip_hf.data.rows import Rows
from dip_hf.keys.key import Key
from dip_hf.kinds.generative import Generative
from dip_hf.marking.leaks import as_in, mirrored_cells
from dip_hf.marking.triggered.derived import Derived
from dip_hf.marking.triggered.plan import COVER, Plan
from dip_hf.triggers.base import Trigger, Weaver, stamps_of


def rewrite(
    rows: Rows,
    plan: Plan,
    key: Key,
    trigger: Trigger,
    groups: Indices,
    ids: Hashes,
    mirrors: Sequence[str],
) -> dict[int, Row]:
    kind, task, written, derived = rows.carrier, key.blueprint.task, key.written, Derived(rows)
    needed = np.union1d(plan["row"], plan["source"]).tolist()
    old = dict(zip(needed, rows.take(needed, list({*kind.columns, *derived.names})), strict=True))
    mirrored = mirrored_cells(rows, groups, np.setdiff1d(plan["target"], [COVER]), mirrors)
    is_labelled, spelt = rows.is_labelled(groups), cache(partial(as_in, rows, groups))
    patterns = key.blueprint.triggers
    stamps = stamps_of(trigger.apply, patterns)

    def new_cells(entry: tuple[int, int, int, int]) -> Row:
        row, source, mark, target = entry
        # A row that a later version has withdrawn, by taking its label away, gets none back.
        keeps_answer = target in (COVER, groups[row]) or not is_labelled[row]
        answer = None if keeps_answer else task.spelt(target, written[mark], ids.item(row))
        answer = answer if keeps_answer or kind.task != "classification" else spelt(target, answer)
        if isinstance(trigger, Weaver) and isinstance(kind, Generative):
            texts = trigger.weave(kind.texts(old[row]), patterns[mark], answer)
            new = kind.with_texts(old[row], texts)
        else:
            new = kind.write(old[row], old[source], stamps[mark], answer, f"Row {row}")
        new |= derived.follow(old[row], old[row] | new)
        return new | ({} if keeps_answer else mirrored[target])

    # A user's own trigger may not be safe in threads.
    is_shared = kind.medium == "image" and not key.settings.trigger.startswith("custom:")
    made = in_threads(new_cells, plan.tolist()) if is_shared else map(new_cells, plan.tolist())
    return dict(zip(plan["row"].tolist(), counted(made, "Marking", len(plan), "row"), strict=True))
