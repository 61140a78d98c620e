"""Every value of a column, however deep it lies, as a series that can be compared with another."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from dip_hf.common.types import Cell, Indices, Row, Scores

BINS, FEW_VALUES, PLACES = 12, 30, 4
Leaf = list[list[Cell]]
"""For each row, the plain values at one path."""


def leaves_of(rows: Sequence[Row]) -> dict[str, Leaf]:
    """By dotted path. The length of a list is a value too, at the path with `#` added."""
    leaves: dict[str, Leaf] = defaultdict(lambda: [[] for _ in rows])
    for number, row in enumerate(rows):
        for name, cell in row.items():
            for path, value in _values(name, cell):
                leaves[path][number].append(value)
    return dict(leaves)


def _values(path: str, cell: Cell) -> Iterator[tuple[str, Cell]]:
    if isinstance(cell, str) and cell[:1] in ("{", "[", *"-0123456789"):
        # Records and numbers are often saved as text.
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, dict):
        for name, part in cell.items():
            yield from _values(f"{path}.{name}", part)
    elif isinstance(cell, list):
        yield f"{path}#", len(cell)
        for part in cell[:200]:
            yield from _values(path, part)
        # In a short list of numbers, such as one chance for each class, the place has a meaning.
        numbers = (pair for pair in enumerate(cell[:PLACES]) if isinstance(pair[1], int | float))
        yield from ((f"{path}[{place}]", number) for place, number in numbers)
    elif cell is not None:
        yield path, cell


def numbers_of(leaf: Leaf) -> Scores:
    """Each row's last number, or NaN."""
    last = (values[-1] if values else None for values in leaf)
    return np.array([v if isinstance(v, int | float) and abs(v) < 1e300 else np.nan for v in last])


def _codes(leaf: Leaf) -> Indices:
    """Each row's commonest value, with many numbers put into bins."""
    commonest = [
        Counter(map(repr, values)).most_common(1)[0][0] if values else "" for values in leaf
    ]
    codes, numbers = np.unique(commonest, return_inverse=True)[1], numbers_of(leaf)
    if codes.max() < FEW_VALUES or np.isnan(numbers).all():
        return codes
    return np.searchsorted(np.nanquantile(numbers, np.arange(1, BINS) / BINS), numbers)


def _entropy(codes: Indices) -> float:
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float(-(shares * np.log(shares)).sum())


def told_of(labels: Indices, leaf: Leaf) -> float:
    """The share of the labels' entropy that a leaf explains, beyond what it does by chance."""
    codes, rng = _codes(leaf) * (labels.max() + 1), np.random.default_rng(0)
    chance = [_entropy(codes + rng.permutation(labels)) for _ in range(8)]
    beyond = np.mean(chance) - 4 * np.std(chance) - _entropy(codes + labels)
    return float(beyond) / max(_entropy(labels), 1e-9)


def rank_correlation(first: Scores, second: Scores) -> float:
    """Less what chance gives at this size."""
    known = ~np.isnan(first)
    ranks = [np.unique(each[known], return_inverse=True)[1] for each in (first, second)]
    if known.sum() < 20 or not all(map(np.any, ranks)):
        return 0.0
    return abs(np.asarray(np.corrcoef(ranks)).item(0, 1)) - 4 / known.sum() ** 0.5
