"""The DIP paper's own tests, for comparison. They never decide a verdict.

All three take the queries of one trigger as independent evidence, which they are not, so their
false-alarm rate is not the one they state. docs/guarantee.md explains.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def wilcoxon_test(hits: ArrayLike) -> float:
    """Proposition 1, by the authors' rule: one minus the two-sided p that no query misses."""
    misses = 1.0 - np.asarray(hits, float)
    return float(1 - stats.wilcoxon(misses, zero_method="zsplit", method="asymptotic").pvalue)


def randomization_test(
    counts: ArrayLike,
    targets: Sequence[int],
    proportions: Sequence[float],
    *,
    shuffles: int = 10_000,
    seed: int = 0,
) -> float:
    """Proposition 2: how often shuffled targets are as similar to the answers as the true ones.

    `counts` has the number of answers for each class. The true order counts as one shuffle.
    """
    answers, rng = np.asarray(counts, float), np.random.default_rng(seed)
    drawn = np.array([rng.choice(len(answers), len(targets), False) for _ in range(shuffles)])
    # Shuffling changes neither vector's length, so dot products order the cosines.
    as_good = answers[drawn] @ proportions >= answers[list(targets)] @ proportions - 1e-12
    return float((as_good.sum() + 1) / (shuffles + 1))


def paired_t_test(triggered: ArrayLike, plain: ArrayLike, *, margin: float = 0.05) -> float:
    """Proposition 3: does the trigger raise the target's confidence by more than `margin`?"""
    gains = np.asarray(triggered, float) - np.asarray(plain, float) - margin
    if np.ptp(gains) < 1e-9:
        return float(gains[0] <= 0)
    return float(stats.ttest_1samp(gains, 0, alternative="greater").pvalue)
