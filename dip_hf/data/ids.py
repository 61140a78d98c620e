"""Salted hashes of rows, and ids that also tell a row's repeats apart.

The id of an input's n-th repeat is its hash plus n steps, modulo 2**64. Saved ledgers hold these.
"""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
import xxhash

from dip_hf.common.types import Flags, Hashes, Indices

_STEP = 0x9E3779B97F4A7C15
_MOST_STEPS = 2**32


def hashes_of(identities: Iterable[bytes], salt: int) -> Hashes:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, identities, repeat(salt)), np.uint64)


def earlier_repeats(hashes: Hashes) -> Indices:
    """How many earlier rows have each row's hash."""
    ordered = np.sort(hashes)
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    rows = np.flatnonzero(np.isin(hashes, shared))
    # Equal hashes now stand together, in the order of their rows.
    rows = rows[np.argsort(hashes[rows], kind="stable")]
    first_of_its_hash = np.searchsorted(hashes[rows], hashes[rows])
    counts = np.zeros(len(hashes), np.int64)
    counts[rows] = np.arange(len(rows)) - first_of_its_hash
    return counts


def has_copy(hashes: Hashes) -> Flags:
    """Whether any other row has each row's hash."""
    return np.isin(hashes, hashes[earlier_repeats(hashes) > 0])


def row_ids(hashes: Hashes) -> Hashes:
    return hashes + earlier_repeats(hashes).astype(np.uint64) * np.uint64(_STEP)


def find_rows(ids: Hashes, wanted: Hashes) -> Indices:
    """The row of each wanted id, or -1."""
    rows = np.flatnonzero(np.isin(ids, wanted))
    row_of = dict(zip(ids[rows].tolist(), rows.tolist(), strict=True))
    return np.array([row_of.get(each, -1) for each in wanted.tolist()], np.int64)


class KnownIds:
    """Recognises the inputs behind some ids, without knowing which repeat a row is."""

    def __init__(self, *ids: Hashes) -> None:
        self.steps = np.unique(_in_steps(np.concatenate([np.zeros(0, np.uint64), *ids])))

    def may_hold(self, hashes: Hashes) -> Flags:
        if not len(self.steps):
            return np.zeros(len(hashes), bool)
        first = _in_steps(hashes)
        next_known = self.steps.take(np.searchsorted(self.steps, first), mode="wrap")
        return next_known - first < _MOST_STEPS


def _in_steps(ids: Hashes) -> Hashes:
    """Divided by the step, the ids of an input's repeats are consecutive numbers."""
    return ids * np.uint64(pow(_STEP, -1, 2**64))
