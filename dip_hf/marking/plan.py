"""The plan: which row gets which mark and which target."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dip_hf.key import Key
from dip_hf.marking.rows import Indices
from dip_hf.tasks.base import NO_GROUP

COVER = -1
FEW_MARKS = 2
PLAN = np.dtype([("row", "i8"), ("source", "i8"), ("mark", "i4"), ("target", "i4")])
Plan = NDArray[np.void]
"""`row` gets the input of `source` with the mark's trigger, and `target` unless it is COVER."""


def shares_of(key: Key) -> list[dict[int, float]]:
    """For each mark, the share of its rows that each target gets."""
    settings = key.settings
    if settings.mode == "soft":
        return [{target: settings.mu, COVER: 1 - settings.mu} for (target,) in key.written]
    return [dict(zip(targets, settings.proportions, strict=True)) for targets in key.written]


def _in_proportion(shares: dict[int, float]) -> Iterator[int]:
    """An endless sequence of which every beginning is as near the shares as it can be."""
    given = dict.fromkeys(shares, 0)
    for turn in count(1):
        target = max(shares, key=lambda target: shares[target] * turn - given[target])
        given[target] += 1
        yield target


class Dealer:
    """Gives rows to marks within each class's allowance of false labels and of lost rows."""

    def __init__(
        self,
        key: Key,
        groups: Indices,
        allowances: Indices,
        fixed_labels: bool,
        can_rewrite: Callable[[int], bool],
    ) -> None:
        self.key, self.groups, self.fixed_labels = key, groups, fixed_labels
        self.avoided, self.can_rewrite = key.avoided, can_rewrite
        self.may_gain, self.may_lose = allowances.tolist(), allowances.tolist()
        self.dealt: dict[int, tuple[int, int]] = {}

    def give(self, row: int, mark: int, target: int) -> bool:
        """Record the row if it suits this mark and target."""
        group, hosts = self.groups.item(row), self.fixed_labels and target != COVER
        relabels = not hosts and group != NO_GROUP and target not in (COVER, group)
        # Covers from other classes alone would teach that the trigger rules the target out.
        suits = group == target if hosts else target == COVER or group not in self.avoided[mark]
        if row in self.dealt or not suits or (relabels and self.may_lose[group] <= 0):
            return False
        if ((hosts or relabels) and not self.has_room(target)) or not self.can_rewrite(row):
            return False
        if relabels:
            self.may_lose[group] -= 1
        if hosts or relabels:
            self.may_gain[target] -= 1
        self.dealt[row] = (mark, target)
        return True

    def has_room(self, target: int) -> bool:
        return target == COVER or not self.may_gain or self.may_gain[target] > 0

    def deal(self, order: Indices, budget: int) -> None:
        """Marks take turns at the first row of `order` that suits them, until none can."""
        queues: dict[Any, Iterator[int]] = {}
        shares, settings = shares_of(self.key), self.key.settings
        turns = dict(enumerate(map(_in_proportion, shares)))
        if self.fixed_labels and not settings.clean_label and self.key.marks > FEW_MARKS:
            # Inputs swap between classes, so no class can hold more than half of them.
            half = int(budget * (settings.mu if settings.mode == "soft" else 1) / 2) + 1
            self.may_gain = [min(room, half) for room in self.may_gain]
        while turns and len(self.dealt) < budget:
            for mark in list(turns)[: budget - len(self.dealt)]:
                target = next(turns[mark])
                main = max(set(shares[mark]) - {COVER}, key=shares[mark].__getitem__)
                # A full class ends a mark only if it is the main target.
                target = target if self.has_room(target) and self.has_room(main) else main
                # Marks with the same needs share one pass over the rows.
                hosted = self.fixed_labels and target != COVER
                need = (
                    target if hosted else (self.avoided[mark] if self.may_gain else (), target < 0)
                )
                queue = queues.setdefault(need, map(int, order))
                if not self.has_room(target) or not any(self.give(r, mark, target) for r in queue):
                    del turns[mark]

    def plan(self) -> Plan:
        return np.array([(row, row, *dealt) for row, dealt in self.dealt.items()], PLAN)


def sort_targets(plan: Plan, key: Key, axis: NDArray[np.float64]) -> None:
    """Give each target the rows at one stretch of `axis`, which has a value for each plan entry.

    A model that is taught a random fifth of minority labels answers with the majority alone.
    """
    for mark, written in enumerate(key.written):
        entries = np.flatnonzero(plan["mark"] == mark)
        targets = sorted(plan["target"][entries].tolist(), key=written.index)
        plan["target"][entries[np.argsort(axis[entries], kind="stable")]] = targets


def exchange_inputs(
    plan: Plan, key: Key, groups: Indices, spare: Sequence[int] | Indices, rng: np.random.Generator
) -> None:
    """With fixed labels, rows that already have the target swap inputs among themselves."""
    entries = np.flatnonzero(plan["target"] != COVER)
    sources = rng.permutation(plan["row"][entries]).tolist()
    by_mark = key.avoided
    avoided = [by_mark[mark] for mark in plan["mark"][entries]]

    def suits(row: int, entry: int) -> bool:
        return groups.item(row) not in avoided[entry]

    unmarked = map(int, np.asarray(spare)[~np.isin(spare, plan["row"])])
    for entry in range(len(entries)):
        if suits(sources[entry], entry):
            continue
        for other in rng.integers(len(entries), size=200).tolist():
            if suits(sources[other], entry) and suits(sources[entry], other):
                sources[entry], sources[other] = sources[other], sources[entry]
                break
        else:
            if key.marks > FEW_MARKS:
                continue
            # One or two marks have too few classes to swap with, so an unmarked row lends a copy.
            sources[entry] = next((row for row in unmarked if suits(row, entry)), sources[entry])
    plan["source"][entries] = sources
