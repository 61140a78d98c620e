"""Draw the coins of a pool, and withhold or relabel the rows that they take."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices, Row
from dip_hf.data.edits import Edits
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.keys.pool import PoolRow
from dip_hf.kinds.labelled import Labelled
from dip_hf.marking.leaks import as_in, find_leaks, mirrored_cells
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.order import Order
from dip_hf.marking.silent.design import design_pool, without_repeats
from dip_hf.marking.silent.orders import reordered
from dip_hf.marking.silent.presence import as_shipped
from dip_hf.marking.way import ANOTHER_COPY, Way
from dip_hf.stats import keyed

# Another buyer's copy lacks just as many rows of nearly every group as this one.
MOST_GROUPS_ALIKE = 0.7


class Silent(Way):
    mode = "silent"

    def prepared(self, sample: Sample, options: Options) -> Sample:
        return without_repeats(self.source, sample)

    def designed(self, sample: Sample, options: Options, order: Order, like: Key | None) -> Key:
        """Buyers share one pool, and each has coins of their own."""
        if like and like.settings.awaits_nonce != order.awaits_nonce:
            settings = like.settings.model_copy(update={"awaits_nonce": order.awaits_nonce})
            return Key.draw(like.blueprint.model_copy(update={"settings": settings}), order.secret)
        return Key.draw(
            like.blueprint if like else design_pool(sample, options, order), order.secret
        )

    def fits(self, sample: Sample, key: Key) -> bool:
        return len(_found(sample, key)[0]) == key.drawn.size

    def first(self, sample: Sample, key: Key, options: Options) -> Marked:
        return _applied(self.source, sample, key)

    def extended(self, sample: Sample, key: Key, options: Options) -> Marked:
        _refuse_other_copy(sample, key)
        marked = _applied(self.source, sample, key)
        if not marked.marks:
            raise DipError(
                "This data holds none of the key's rows, so it is no later version of that "
                "release, and would carry no mark. Mark it with a new key."
            )
        return replace(marked, earlier_marked_rows=len(marked.marks))


def _found(sample: Sample, key: Key) -> tuple[Indices, Indices]:
    """The sample's pool rows, and the place of each in the pool."""
    assert key.blueprint.pool is not None
    return key.blueprint.pool.find(sample.hashes, by_id=bool(key.settings.id_column))


def _refuse_other_copy(sample: Sample, key: Key) -> None:
    assert key.blueprint.pool is not None
    changed = as_shipped(sample, key, key.blueprint.pool).reshape(key.marks, -1) <= 0
    as_many = changed.sum(axis=1) == len(key.settings.proportions)
    others = (changed != key.drawn.reshape(key.marks, -1)).any(axis=1)
    if np.mean(as_many & others) > MOST_GROUPS_ALIKE:
        raise DipError(ANOTHER_COPY)


def _applied(source: Source, sample: Sample, key: Key) -> Marked:
    """Rows are found by their content or id, so a later version is marked as the first was."""
    pool = key.blueprint.pool
    assert pool is not None
    rows, places = _found(sample, key)
    drawn, numbers = key.drawn[places], sample.numbers[rows]
    if key.settings.relabel:
        labels = [pool.rows[place] for place in places[drawn]]
        change = reordered if pool.reorders else partial(_relabelled, source, key)
        edits = Edits(change(sample, rows[drawn], labels), sample=sample)
    else:
        edits = Edits({}, numbers[drawn], sample=sample)
    ships = ~drawn | key.settings.relabel
    groups = places[ships] // key.blueprint.group
    marks = dict(zip(numbers[ships].tolist(), groups.tolist(), strict=True))
    return Marked(key, edits, marks, 0 if pool.reorders else len(edits.cells), False, None)


def _relabelled(
    source: Source, key: Key, sample: Sample, rows: Indices, drawn: Sequence[PoolRow]
) -> dict[int, Row]:
    kind, task = sample.kind, key.blueprint.task
    assert isinstance(kind, Labelled)
    groups = sample.groups(task)
    leaks = find_leaks(sample, groups, keyed.stream(key.secret.get_secret_value(), "rows"))
    if source.fixed_labels or leaks.fixed:
        raise DipError(
            "Row order, ids, file names or folders follow the labels, so a changed label would "
            "stand out. Leave out relabel, and rows are withheld."
        )
    # A later version may have this label already, or a correction of the owner's.
    new = {
        row: each.other_label
        for row, each in zip(rows.tolist(), drawn, strict=True)
        if groups[row] == each.label
    }
    mirrored = mirrored_cells(sample, groups, np.unique([*new.values()]), leaks.mirrors)
    spelt = {label: as_in(sample, groups, label, task.spelt(label, (), 0)) for label in mirrored}
    return {
        sample.numbers.item(row): kind.relabelled(old, spelt[label]) | mirrored[label]
        for (row, label), old in zip(new.items(), sample.take(new, [kind.label]), strict=True)
    }
