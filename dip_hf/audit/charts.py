"""Where the points of the report's charts go."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dip_hf.stats.exact import Fold


def _chart(name: str, fold: Fold) -> dict[str, Any]:
    """The null distribution's tail on a log scale, in a box of 100 x 100."""
    possible = np.flatnonzero(fold.null)
    low, high = min(possible[0], fold.score), max(possible[-1], fold.score)
    depth = 2 * max(2, math.ceil(-math.log10(fold.tail[high]) / 2))

    def point(score: int) -> tuple[float, float]:
        across = 100 * (score - low) / max(1, high - low)
        return round(float(across), 2), round(-100 * math.log10(fold.tail[score]) / depth, 2)

    scores = np.union1d(np.linspace(low, high, 300).astype(int), [fold.score])
    return {
        "name": name,
        "p": fold.p_value,
        "curve": [point(score) for score in scores],
        "observed": point(fold.score),
        "ticks": [(0, "1"), (50, f"1e-{depth // 2}"), (100, f"1e-{depth}")],
    }


def charts_of(folds: Mapping[str, Fold]) -> list[dict[str, Any]]:
    # With two classes the label fold has only one possible score.
    varying = [(name, fold) for name, fold in folds.items() if np.count_nonzero(fold.null) > 1]
    return [_chart(*fold) for fold in reversed(varying)]
