"""How many rows, how many marks, and which options: all settled before the targets are drawn."""

import math
from dataclasses import dataclass

import numpy as np

from dip_hf.common.errors import NoPlaceForTriggers
from dip_hf.common.types import Indices, Needs
from dip_hf.marking.checks import mode_of
from dip_hf.marking.options import Options
from dip_hf.marking.rate import Usable, allowances, rows_at, too_small
from dip_hf.tasks.base import Task
from dip_hf.tasks.generation import Generation
from dip_hf.tasks.regression import Regression

MOST_PLANNED_MARKS = 50
# What a model that shows only the majority targets should give, if the rows allow.
GOAL_P = 1e-9
# Past this many, more marks add nothing to a list of words.
GENERATION_MARKS = 8
# Classes fill up unevenly, so their room is planned with this margin.
SLACK = 1.25


@dataclass(frozen=True)
class Budget:
    rows: int
    marks: int
    options: tuple[int, ...]


@dataclass(frozen=True)
class BudgetPlanner:
    task: Task
    needs: Needs
    options: Options
    total: int
    usable: Usable
    class_sizes: Indices

    def settle(self) -> Budget:
        options = self.options
        if budget := self._at(options.rate):
            rows, is_unasked = budget.rows // budget.marks, mode_of(options) is None
            if is_unasked and options.rate == Options.rate and rows < self.needs.fewest_unasked:
                raise NoPlaceForTriggers(f"Each mark would have {rows} rows, too few to be learnt.")
            return budget
        raise too_small(self.options.rate, self.total, self.usable, self._at)

    def _at(self, rate: float) -> Budget | None:
        rows = min(rows_at(rate, self.total), len(self.usable.rows))
        # In soft mode the other rows are covers, which teach no target.
        taught = rows * (self.options.mu if self.task.mode == "soft" else 1)
        if isinstance(self.task, Generation):
            return self._for_words(rows, taught)
        room = allowances(self.class_sizes, rate, self.options.marks)
        # Rare classes stay out if they can; failing that, any class that can hold a mark is in.
        for mark_rows in (self.needs.enough_rows, 0.75 * self.needs.fewest_rows):
            for least_room in np.unique(room[room > 0]).tolist():
                if budget := self._for_classes(rows, taught, room, least_room, mark_rows):
                    return budget
        return None

    def _for_words(self, rows: int, taught: float) -> Budget | None:
        options = tuple(range(len(self.task.outcomes.names)))
        wanted = min(GENERATION_MARKS, int(taught // self.needs.enough_rows))
        marks = self._marks(len(options), taught, wanted)
        return Budget(rows, marks, options) if marks else None

    def _for_classes(
        self, rows: int, taught: float, room: Indices, least_room: int, mark_rows: float
    ) -> Budget | None:
        """With the classes that have `least_room`, if each can hold its marks of `mark_rows`."""
        taken = room >= least_room
        options = self.task.options(np.flatnonzero(taken).tolist())
        if len(options) < max(2, len(self.task.draw_shares)):
            return None
        # With many small classes, only many marks can place all the rows.
        to_place_all = math.ceil(SLACK * taught / np.median(room[taken]))
        to_spread = min(self.needs.spread_over, int(taught // (2 * self.needs.enough_rows)))
        placed = min(taught, int(room[taken].sum()))
        marks = self._marks(len(options), placed, max(to_place_all, to_spread))
        if not marks:
            return None
        marks_in_a_class = max(1, marks / len(options))
        fits = least_room >= min(mark_rows, placed / marks) * marks_in_a_class
        return Budget(rows, marks, options) if fits else None

    def _marks(self, options: int, taught: float, wanted: int) -> int:
        """0 if the rows cannot carry enough marks."""
        needs, alpha, given = self.needs, self.options.alpha, self.options.marks
        if given is not None:
            return given if taught >= given * needs.fewest_rows else 0
        # Neighbouring intervals are often confused, so each mark proves less.
        distinct = min(options, 3) if isinstance(self.task, Regression) else options

        def needed(p_value: float) -> int:
            return max(needs.fewest_marks, math.ceil(math.log(2 / p_value) / math.log(distinct)))

        with_enough_rows = min(max(needed(GOAL_P), wanted), int(taught // needs.enough_rows))
        with_few_rows = min(needed(min(needs.fair_p, alpha)), int(taught // needs.fewest_rows))
        marks = min(max(with_enough_rows, with_few_rows), MOST_PLANNED_MARKS)
        return marks if marks >= needed(alpha) else 0
