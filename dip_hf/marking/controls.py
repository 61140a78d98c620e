"""Unmarked rows of each class. A suspect's answers to them show which class is which."""

import numpy as np

from dip_hf.common.types import Indices

# Of the usual queries, at least and at most this many; and of all queries.
FEWEST, MOST_USUAL, MOST = 16, 30, 200
FOR_A_CLASS = 3


def choose_controls(ranked: Indices, groups: Indices, classes: Indices) -> Indices:
    """The first rows of each class, in turns. Of very many classes, a row each of a few."""
    if 2 * (count := max(1, len(classes))) > MOST:
        classes, each = classes[:MOST_USUAL], 1
    else:
        each = min(max(FOR_A_CLASS, -(-FEWEST // count)), MOST // count)
    turns = [
        (turn, row) for c in classes for turn, row in enumerate(ranked[groups[ranked] == c][:each])
    ]
    return np.array([row for _, row in sorted(turns, key=lambda pair: pair[0])], np.int64)
