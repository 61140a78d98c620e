"""Where labels cannot change, marked rows that already have their target swap inputs."""

from functools import partial

import numpy as np

from dip_hf.common.types import Indices
from dip_hf.keys.key import Key
from dip_hf.marking.triggered.placing import Placing
from dip_hf.marking.triggered.plan import COVER, FEW_MARKS, Plan

TRIES = 200
MOST_IMPROVED, LOOKED_AHEAD = 2000, 24


def exchange_inputs(
    plan: Plan, key: Key, groups: Indices, spare: Indices, rng: np.random.Generator
) -> None:
    """Give each row of `plan` a source from a class that its mark does not avoid."""
    entries = np.flatnonzero(plan["target"] != COVER)
    sources = rng.permutation(plan["row"][entries]).tolist()
    by_mark = key.avoided
    avoided = [by_mark[mark] for mark in plan["mark"][entries]]

    def suits(row: int, entry: int) -> bool:
        return groups.item(row) not in avoided[entry]

    def swapped(entry: int) -> bool:
        for other in rng.integers(len(entries), size=TRIES).tolist():
            if suits(sources[other], entry) and suits(sources[entry], other):
                sources[entry], sources[other] = sources[other], sources[entry]
                return True
        return False

    unmarked = map(int, spare[~np.isin(spare, plan["row"])])
    for entry in range(len(entries)):
        if not (suits(sources[entry], entry) or swapped(entry)) and key.marks <= FEW_MARKS:
            # One or two marks have too few classes to swap with, so an unmarked row lends a copy.
            sources[entry] = next((row for row in unmarked if suits(row, entry)), sources[entry])
    plan["source"][entries] = sources


def improve_sources(
    plan: Plan, key: Key, groups: Indices, placing: Placing, runners_up: Indices | None
) -> None:
    """Swap on, so that no phrase is repeated and a source could have its new label."""
    sources, marks, targets = plan["source"], plan["mark"].tolist(), plan["target"].tolist()
    entries, avoided = np.flatnonzero(plan["target"] != COVER).tolist(), key.avoided
    placing.runs.clear()

    def worth(entry: int, other: int) -> tuple[bool, bool]:
        source = sources.item(other)
        is_arguable = runners_up is not None and runners_up[source] == targets[entry]
        return placing.is_new(source, marks[entry]), bool(is_arguable)

    def may_swap(entry: int, other: int) -> bool:
        pairs = ((entry, other), (other, entry))
        return all(groups.item(sources[a]) not in avoided[marks[b]] for a, b in pairs)

    for at, entry in enumerate(entries[:MOST_IMPROVED]):
        others = (other for other in entries[at + 1 : at + LOOKED_AHEAD] if may_swap(entry, other))
        best = max([entry, *others], key=partial(worth, entry))
        sources[[entry, best]] = sources[[best, entry]]
        placing.take(sources.item(entry), marks[entry])
