"""Test a leaked file against keys.

Coins decided which of some rows ship as they were. A file that is independent of a key is
independent of its coins, so which of those rows it holds gives an exact p-value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image
lazy from scipy.stats import binom

from dip_hf.audit.fit import answered_of
from dip_hf.audit.scoring import folds_for
from dip_hf.common.errors import DipError
from dip_hf.common.types import Flags, Hashes, Scores
from dip_hf.data.ids import hashes_of
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.kinds.base import Carrier
from dip_hf.kinds.columns import Columns
from dip_hf.marking.silent.presence import as_shipped
from dip_hf.marking.triggered.sketches import distances, sketch_of, sketches_in
from dip_hf.release.matching import find_marked, rows_of
from dip_hf.stats.exact import combine, exact_fold, to_grid

# In levels of 255. One of these lies between what saving an image does and what a trigger does.
SAME_PICTURE = (1, 2, 3, 4, 5, 6, 8, 11, 16)
# With so many files that are byte for byte as they were, no image is decoded.
ENOUGH_EXACT = 20


class Found(NamedTuple):
    p_value: float
    rows: int
    """How many of the key's marked rows the file has."""


def tested(source: Source, keys: Sequence[Key]) -> Iterator[Found]:
    """Keys with one salt, or one pool, share the reading of the file."""
    first = keys[0]
    if first.blueprint.pool:
        return _pools(source, keys)
    return _twins(source, keys) if first.version > 2 else (_by_labels(source, key) for key in keys)


def _pools(source: Source, keys: Sequence[Key]) -> Iterator[Found]:
    first, pool = keys[0], keys[0].blueprint.pool
    assert pool is not None
    fits = {"presence": (shipped := as_shipped(rows_of(source, first), first, pool))}
    has_pictures = isinstance(pool.rows[0].row()[first.kind.inputs[0]], Image.Image)
    if has_pictures and np.count_nonzero(shipped) < ENOUGH_EXACT and not first.settings.relabel:
        nearest = _nearest(
            source, np.array([sketch_of(e.row()[first.kind.inputs[0]]) for e in pool.rows])
        )
        fits = {f"within {limit}": (nearest <= limit).astype(np.float64) for limit in SAME_PICTURE}
        shipped = fits[f"within {SAME_PICTURE[-2]}"]
    answered = answered_of(fits, np.arange(len(shipped)), first.blueprint.group)
    for key in keys:
        p_value = combine(folds_for(key, answered).values())
        yield Found(p_value, int(np.count_nonzero(shipped[~key.drawn])))


def _columns_like(source: Source, key: Key) -> list[str]:
    """Those that may be the key's first input, under any name."""
    columns = Columns(source.head, source.features)
    is_chat = isinstance(key.inputs(1)[0], list)
    names = (
        columns.pictures
        if key.kind.medium == "image"
        else columns.chats
        if is_chat
        else columns.texts
    )
    return [key.kind.inputs[0]] if key.kind.inputs[0] in names else names


def _hashes(table: pa.Table, name: str, key: Key) -> Hashes:
    kind = replace(key.kind, inputs=(name,))
    assert isinstance(kind, Carrier)
    return hashes_of(kind.identities(table), key.salt)


def _twins(source: Source, keys: Sequence[Key]) -> Iterator[Found]:
    first, twins = keys[0], [key.ledger.array("twins") for key in keys]
    wanted = np.concatenate(
        [*(t["input"] for t in twins), *(k.ledger.entries["marked"] for k in keys)]
    )
    if not (names := _columns_like(source, first)):
        raise DipError(f"The file has no column like {first.kind.inputs[0]!r}.")
    read = (_hashes(table, name, first) for table in source.tables() for name in names)
    held = np.concatenate([each[np.isin(each, wanted)] for each in read])
    nearest = None
    if (
        first.kind.medium == "image"
        and np.isin(np.concatenate(twins)["input"], held).sum() < ENOUGH_EXACT
    ):
        every = _nearest(source, np.concatenate([key.ledger.array("sketches") for key in keys]))
        nearest = np.split(every, np.cumsum(list(map(len, twins))))
    for at, (key, own) in enumerate(zip(keys, twins, strict=True)):
        ways = (
            [np.isin(own["input"], held)]
            if nearest is None
            else [nearest[at] <= n for n in SAME_PICTURE]
        )
        p_value = min(1.0, len(ways) * min(_coins_p(own, is_held) for is_held in ways))
        yield Found(p_value, int(np.isin(key.ledger.entries["marked"], held).sum()))


def _coins_p(twins: np.ndarray, is_held: Flags) -> float:
    """A coin counts if the file has just one of its rows as it was. That should be the unmarked."""
    leads = np.bincount(twins["coin"], is_held * np.where(twins["is_marked"], -1, 1))
    return max(1e-300, float(binom.sf(np.sum(leads > 0) - 1, np.count_nonzero(leads), 0.5)))


def _nearest(source: Source, sketches: np.ndarray) -> Scores:
    """How far each sketch is from the nearest picture of the file."""
    nearest, names = np.full(len(sketches), np.inf), Columns(source.head, source.features).pictures
    for table in source.tables():
        for batch in (each for name in names for each in sketches_in(table[name])):
            nearest = np.minimum(nearest, distances(sketches, batch).min(axis=1))
    return nearest


def _by_labels(source: Source, key: Key) -> Found:
    """Formats 1 and 2 have no coins. The labels of their marked rows are tested as answers."""
    if key.settings.trigger == "ood":
        raise DipError(
            "Buyers can share the content of an ood trigger, and this key is too old to tell them "
            "apart in a file. Train a model on the file, and trace that."
        )
    rows, task, options = rows_of(source, key), key.blueprint.task, key.blueprint.options
    entries, places = find_marked(rows.hashes, key)
    seen = rows.carrier.read_targets(rows.table.take(places), task, entries["target"])
    major = int(np.argmax(task.proportions)) if task.width > 1 else 0
    counted = entries["target"] == np.array(key.written)[entries["mark"], major]
    counts = np.zeros((key.marks, len(task.outcomes.names) + 1))
    np.add.at(counts, (entries["mark"][counted], seen[counted]), 1)
    # A regression mark draws one option, which stands for all of its targets.
    drawn_place = major if len(task.draw_shares) > 1 else 0
    columns = [task.written([option])[major - drawn_place] for option in options]
    drawn = [[targets[drawn_place]] for targets in key.targets]
    return Found(exact_fold(to_grid(counts[:, columns]), drawn, [1]).p_value, len(entries))
