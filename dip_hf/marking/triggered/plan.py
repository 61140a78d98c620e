"""The plan: which row gets which mark and which target."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Indices
from dip_hf.keys.key import Key
from dip_hf.marking.triggered.arguable import Arguable
from dip_hf.marking.triggered.placing import Placing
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
        placing: Placing,
        coin: Callable[[int], bool],
    ) -> None:
        self.key, self.groups, self.fixed_labels = key, groups, fixed_labels
        self.avoided, self.can_rewrite, self.placing = key.avoided, can_rewrite, placing
        self.may_gain, self.may_lose = allowances.tolist(), allowances.tolist()
        self.dealt: dict[int, tuple[int, int]] = {}
        self.coin, self.taken = coin, set[int]()
        self.twins: list[tuple[int, int]] = []
        """The marked row and the other one."""

    def give(self, row: int, mark: int, target: int, twins: Iterator[int] | None = None) -> bool:
        """Record the row if it suits this mark and target, and its classes have room.

        If one of `twins` would do as well, a coin decides between the two. A file that has the
        one and lacks the other then shows whose copy it is.
        """
        group = self.groups.item(row)
        if not self._suits(group, mark, target):
            return False
        relabels = group != NO_GROUP and target not in (COVER, group)
        gains = relabels or self._stays_in_class(target)
        if (relabels and self.may_lose[group] <= 0) or (gains and not self.has_room(target)):
            return False
        if not self._take(row, mark):
            return False
        if relabels:
            self.may_lose[group] -= 1
        if gains:
            self.may_gain[target] -= 1
        alike = (each for each in twins or () if self._take(each, mark))
        if (twin := next(alike, None)) is not None:
            row, twin = (row, twin) if self.coin(row) else (twin, row)
            self.twins.append((row, twin))
        self.dealt[row] = (mark, target)
        return True

    def _take(self, row: int, mark: int) -> bool:
        if row in self.taken or not (self.placing.is_new(row, mark) and self.can_rewrite(row)):
            return False
        self.taken.add(row)
        self.placing.take(row, mark)
        return True

    def _stays_in_class(self, target: int) -> bool:
        """With fixed labels, a target goes to a row that has it already."""
        return self.fixed_labels and target != COVER

    def _suits(self, group: int, mark: int, target: int) -> bool:
        if self._stays_in_class(target):
            return group == target
        # Covers from other classes alone would teach that the trigger rules the target out.
        return target == COVER or group not in self.avoided[mark]

    def has_room(self, target: int) -> bool:
        return target == COVER or not self.may_gain or self.may_gain[target] > 0

    def deal(self, order: Indices, budget: int, most_twins: int, arguable: Arguable | None) -> None:
        """Marks take turns at the first row of `order` that suits them, until none can.

        With `arguable`, a new label goes first to the rows that nearly have it.
        """
        self._leave_room_to_swap(budget)
        shares = shares_of(self.key)
        targets = dict(enumerate(map(_in_proportion, shares)))

        @cache
        def queue(name: object, wanted: int, group: int | None = None) -> Iterator[int]:
            rows = arguable.order_for(wanted) if arguable and wanted != COVER else order
            return map(int, rows if group is None else rows[self.groups[rows] == group])

        def give_one(mark: int, target: int) -> bool:
            wanted = target if arguable and not self.fixed_labels else COVER
            for row in queue(self._queue_name(mark, target), wanted):
                twins = (
                    queue(None, wanted, self.groups.item(row))
                    if len(self.twins) < most_twins
                    else None
                )
                if self.give(row, mark, target, twins):
                    return True
            return False

        while targets and len(self.dealt) < budget:
            for mark in list(targets)[: budget - len(self.dealt)]:
                target = self._with_room(next(targets[mark]), shares[mark])
                if not (self.has_room(target) and give_one(mark, target)):
                    del targets[mark]

    def _leave_room_to_swap(self, budget: int) -> None:
        """If inputs swap between classes, no class can hold more than half of them."""
        settings = self.key.settings
        if self.fixed_labels and not settings.clean_label and self.key.marks > FEW_MARKS:
            half = int(budget * (settings.mu if settings.mode == "soft" else 1) / 2) + 1
            self.may_gain = [min(room, half) for room in self.may_gain]

    def _with_room(self, target: int, shares: dict[int, float]) -> int:
        """The main target stands in for a full class. If it is full itself, the mark ends."""
        main = max(set(shares) - {COVER}, key=shares.__getitem__)
        return target if self.has_room(target) and self.has_room(main) else main

    def _queue_name(self, mark: int, target: int) -> object:
        """Marks that the same rows suit share one pass over the rows."""
        if self._stays_in_class(target):
            return target
        return self.avoided[mark] if self.may_gain else (), target == COVER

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
