"""How many rows, how many marks, and which options: all settled before the targets are drawn."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dip_hf.errors import DipError
from dip_hf.tasks import Generation, Regression
from dip_hf.tasks.base import Task

HIGHEST_RATE = 0.5
MOST_PLANNED_MARKS = 50
# Shared among this many, no trigger is among the commonest phrases of even very short texts.
TEXT_MARKS = 20
# What a model that shows only the majority targets should give: hoped for, and settled for.
GOAL_P = 1e-9
FAIR_P = {"text": 1e-7, "image": 1e-7, "document": 1e-6, "reply": 1e-6, "faint": 1e-4}
# Rows in one mark: the fewest that can be learnt, and enough. A target that opens a reply is
# several tokens away from its trigger, and so takes more.
ROWS_PER_MARK = {
    "text": (4, 12),
    "image": (6, 20),
    "document": (12, 30),
    "reply": (12, 80),
    "faint": (30, 100),
}


@dataclass(frozen=True)
class Budget:
    rows: int
    marks: int
    options: tuple[int, ...]


def false_label_limit(rate: float, marks: int | None) -> float:
    """The largest share of a class that may be false, and the largest that it may lose.

    One mark alone has to put nearly all of its rows into one class.
    """
    return min(0.25, max(0.05, 5 * rate)) * (2 if marks == 1 else 1)


def allowances(sizes: NDArray[np.int64], rate: float, marks: int | None) -> NDArray[np.int64]:
    return (sizes * false_label_limit(rate, marks)).astype(np.int64)


def rows_at(rate: float, total: int) -> int:
    return int(rate * total + 1e-9)


@dataclass(frozen=True)
class Demand:
    task: Task
    kind: str
    """A key of ROWS_PER_MARK."""
    total: int
    markable: int
    class_sizes: NDArray[np.int64]
    rate: float
    mu: float
    alpha: float
    marks: int | None

    def settle(self) -> Budget:
        if budget := self._try():
            return budget
        rate, advice = self.rate, "No rate would work: it needs more usable rows"
        while (rate := _next_rate(rate)) <= HIGHEST_RATE:
            if replace(self, rate=rate)._try():
                advice = f"A rate of {rate:g} would work (rate={rate:g} or --rate {rate:g})"
                break
        raise DipError(
            f"The dataset is too small for a usable mark: a rate of {self.rate:g} allows "
            f"{rows_at(self.rate, self.total):,} of {self.total:,} rows, and {self.markable:,} "
            f"are usable (not blank, a heading or unlabelled). {advice}."
        )

    def _try(self) -> Budget | None:
        rows = min(rows_at(self.rate, self.total), self.markable)
        taught = rows * (self.mu if self.task.mode == "soft" else 1)
        fewest, enough = ROWS_PER_MARK[self.kind]
        if isinstance(self.task, Generation):
            options = tuple(range(len(self.task.outcomes.names)))
            marks = self._marks(len(options), taught, min(8, int(taught // enough)))
            return Budget(rows, marks, options) if marks else None
        room = allowances(self.class_sizes, self.rate, self.marks)
        # Rare classes stay out if they can; failing that, any class that can hold a mark is in.
        for wanted in (enough, 0.75 * fewest):
            for least in np.unique(room[room > 0]):
                options = self.task.options(np.flatnonzero(room >= least).tolist())
                if len(options) < max(2, len(self.task.draw_shares)):
                    break
                # With many small classes, only many marks can place all the rows.
                spread = math.ceil(1.25 * taught / np.median(room[room >= least]))
                if self.kind == "text":
                    spread = max(spread, min(TEXT_MARKS, int(taught // (2 * enough))))
                placed = min(taught, room[room >= least].sum())
                marks = self._marks(len(options), placed, spread)
                if marks and least >= min(wanted, placed / marks) * max(1, marks / len(options)):
                    return Budget(rows, marks, options)
        return None

    def _marks(self, options: int, taught: float, at_least: int) -> int:
        """0 if the rows cannot carry enough marks."""
        fewest, enough = ROWS_PER_MARK[self.kind]
        if self.marks is not None:
            return self.marks if taught >= self.marks * fewest else 0
        # Neighbouring intervals are often confused, so each mark proves less.
        distinct = min(options, 3) if isinstance(self.task, Regression) else options

        def needed(p_value: float) -> int:
            return max(2, math.ceil(math.log(2 / p_value) / math.log(distinct)))

        hoped = min(max(needed(GOAL_P), at_least), MOST_PLANNED_MARKS, int(taught // enough))
        fair = min(
            needed(min(FAIR_P[self.kind], self.alpha)), MOST_PLANNED_MARKS, int(taught // fewest)
        )
        return max(hoped, fair) if max(hoped, fair) >= needed(self.alpha) else 0


def _next_rate(rate: float) -> float:
    """The next larger number with two significant digits."""
    return float(f"{rate + 10 ** (math.floor(math.log10(rate * 1.001)) - 1):.2g}")
