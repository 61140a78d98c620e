"""What a rate allows."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices

HIGHEST_RATE = 0.5


def rows_at(rate: float, total: int) -> int:
    return int(rate * total + 1e-9)


def too_small(
    rate: float, total: int, usable: int, works: Callable[[float], object], unusable: str
) -> DipError:
    """The refusal, with the lowest higher rate that `works`."""
    advice = "No rate would work: it needs more usable rows"
    if better := next(filter(works, _rates_above(rate)), None):
        advice = f"A rate of {better:g} would work (rate={better:g} or --rate {better:g})"
    return DipError(
        f"The dataset is too small for a usable mark: a rate of {rate:g} allows "
        f"{rows_at(rate, total):,} of {total:,} rows, and {usable:,} are usable (not {unusable}). "
        f"{advice}."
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
