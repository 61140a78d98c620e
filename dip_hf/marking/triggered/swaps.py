"""Where labels cannot change, marked rows that already have their target swap inputs."""

import numpy as np

from dip_hf.common.types import Indices
from dip_hf.keys.key import Key
from dip_hf.marking.triggered.plan import COVER, FEW_MARKS, Plan

TRIES = 200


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
