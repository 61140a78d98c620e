"""The exact test: tables of scores in, p-values out.

Null hypothesis: the table is independent of the targets. Each mark's targets are then a uniform
draw, without replacement, from the columns of its row, whatever produced the table. This is the
randomization test of the DIP paper, made over the key's own draw and multiplied across marks.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Indices
from dip_hf.stats.base import Table

GRID = 64
WEIGHT_STEPS = 20
SMALLEST_P = 1e-300
# With so few options, it is quicker to list every draw than to count them.
MOST_LISTED = 8


@dataclass(frozen=True)
class Fold:
    """One score and its null distribution: `null[s]` is the chance of scoring exactly s."""

    score: int
    null: NDArray[np.float64]

    @cached_property
    def tail(self) -> NDArray[np.float64]:
        """`tail[s]` is the chance of s or more. Summing from the far end keeps tiny values."""
        tail = np.cumsum(self.null[::-1])[::-1]
        return np.clip(tail / tail[0], SMALLEST_P, 1.0)

    @property
    def p_value(self) -> float:
        return float(self.tail[self.score])


def to_grid(table: NDArray[np.float64]) -> Indices:
    """Round real scores to 0..GRID. Shifting a row or scaling the table changes no p-value."""
    shifted = table - table.min(axis=1, keepdims=True)
    # Dropping float noise first keeps equal scores equal on every machine.
    shifted = np.round(shifted, 9)
    return np.rint(shifted * (GRID / (shifted.max() or 1.0))).astype(np.int64)


def integer_weights(proportions: Sequence[float]) -> tuple[int, ...]:
    """(0.2, 0.8) gives (1, 4)."""
    steps = [max(1, round(share * WEIGHT_STEPS)) for share in proportions]
    return tuple(step // math.gcd(*steps) for step in steps)


def exact_fold(table: Indices, targets: Sequence[Sequence[int]], weights: Sequence[int]) -> Fold:
    """Test the sum over marks m and places b of `weights[b] * table[m, targets[m][b]]`.

    `table` is marks x options and holds no negative number.
    """
    score, null = 0, np.ones(1)
    for row, drawn in zip(table, targets, strict=True):
        score += int(row[list(drawn)] @ np.asarray(weights))
        null = _convolved(null, _row_null(row, weights))
    return Fold(score, null)


def folds_of(tables: Mapping[str, Table], targets: Sequence[Sequence[int]]) -> dict[str, Fold]:
    """The one place where a statistic's tables meet the targets."""
    return {
        name: exact_fold(to_grid(cells), targets, weights)
        for name, (cells, weights) in tables.items()
    }


def _convolved(null: NDArray[np.float64], chances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Over the few scores that one mark can give. An FFT would bury the tail in rounding error."""
    total = np.zeros(len(null) + len(chances) - 1)
    for score in np.flatnonzero(chances).tolist():
        total[score : score + len(null)] += chances[score] * null
    return total


def _row_null(row: Indices, weights: Sequence[int]) -> NDArray[np.float64]:
    """Count ordered draws by score. Options of equal score are taken together, so that the cost
    follows the number of distinct scores and not the number of options."""
    counts = np.bincount(row)
    if list(weights) == [1]:
        return counts / len(row)
    if set(weights) == {1} and len(row) <= MOST_LISTED:
        sums = row[list(combinations(range(len(row)), len(weights)))].sum(axis=1)
        return np.bincount(sums) / len(sums)
    size = int(row.max()) * sum(weights) + 1
    everyone = (1 << len(weights)) - 1
    weight_of = [
        sum(weight for place, weight in enumerate(weights) if places >> place & 1)
        for places in range(everyone + 1)
    ]
    # ways[places][s]: draws that fill this set of places with a score of s so far.
    ways = {0: np.eye(1, size)[0]}
    for value, count in zip(
        np.flatnonzero(counts).tolist(), counts[counts > 0].tolist(), strict=True
    ):
        grown: dict[int, NDArray[np.float64]] = defaultdict(lambda: np.zeros(size))
        for filled, scores in ways.items():
            for new in range(everyone + 1):
                if not new & filled and new.bit_count() <= count:
                    gain = value * weight_of[new]
                    orders = float(math.perm(count, new.bit_count()))
                    grown[filled | new][gain:] += scores[: size - gain] * orders
        ways = grown
    return ways[everyone] / ways[everyone].sum()


def combine(folds: Collection[Fold]) -> float:
    """Correct the smallest p-value for having looked at every fold.

    The chance that some fold does this well is at most the sum of each fold's own chance. A
    discrete fold often cannot reach that level at all, so this is below Bonferroni's bound.
    """
    level = min(fold.p_value for fold in folds) * (1 + 1e-9)
    chances = (tail[tail <= level].max(initial=0.0) for tail in (fold.tail for fold in folds))
    return min(1.0, float(sum(chances)))


def smallest_p(options: int, weights: Sequence[int], marks: int) -> float:
    """The floor: one over the number of draws that the score can tell apart."""
    swaps = math.prod(math.factorial(count) for count in Counter(weights).values())
    return max(SMALLEST_P, (swaps / math.perm(options, len(weights))) ** marks)
