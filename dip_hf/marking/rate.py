"""What a rate allows."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from dip_hf.common.errors import NoPlaceForTriggers, Remedy
from dip_hf.common.types import Flags, Indices

HIGHEST_RATE = 0.5


def rows_at(rate: float, total: int) -> int:
    return int(rate * total + 1e-9)


@dataclass(frozen=True)
class Usable:
    """The rows of a sample that can be marked, and how many are lost for each cause."""

    rows: Indices
    seen: int
    lost: dict[str, int]

    @classmethod
    def of(cls, conditions: Mapping[str, Flags]) -> Self:
        """Each condition stands under what is said of the rows that fail it."""
        left, lost = np.ones(len(next(iter(conditions.values()))), bool), {}
        for cause, holds in conditions.items():
            lost[cause], left = int(np.count_nonzero(left & ~holds)), left & holds
        return cls(np.flatnonzero(left), len(left), lost)


def too_small(
    rate: float, total: int, usable: Usable, works: Callable[[float], object]
) -> NoPlaceForTriggers:
    """The refusal, with the lowest higher rate that `works`, or else with what is in the way."""
    if better := next(filter(works, _rates_above(rate)), None):
        return NoPlaceForTriggers(
            f"The dataset is too small for a usable mark: {100 * rate:g}% of its {total:,} rows "
            f"are only {rows_at(rate, total):,}.",
            Remedy("rate", better, "With {} it would work."),
        )
    if 2 * len(usable.rows) >= usable.seen:
        return NoPlaceForTriggers(
            f"The dataset, or its classes, are too small for a mark at any rate: {total:,} rows."
        )
    causes = ", and ".join(f"{count:,} {cause}" for cause, count in usable.lost.items() if count)
    return NoPlaceForTriggers(
        f"Only {len(usable.rows):,} of {usable.seen:,} rows can be marked: {causes}."
    )


def _rates_above(rate: float) -> Iterator[float]:
    """All larger numbers with two significant digits."""
    while True:
        last_digit = 10 ** (math.floor(math.log10(rate * 1.001)) - 1)
        if (rate := float(f"{rate + last_digit:.2g}")) > HIGHEST_RATE:
            return
        yield rate


def false_label_limit(rate: float, marks: int | None) -> float:
    """The largest share of a class that may be false, and the largest that it may lose.

    One mark alone has to put nearly all of its rows into one class.
    """
    return min(0.25, max(0.05, 5 * rate)) * (2 if marks == 1 else 1)


def allowances(sizes: Indices, rate: float, marks: int | None) -> Indices:
    return (sizes * false_label_limit(rate, marks)).astype(np.int64)
