"""Find a key's marked rows in a copy of its release."""

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Hashes, Indices, Scores
from dip_hf.data.ids import find_rows
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.keys.pool import Pool
from dip_hf.kinds.fields import with_fields
from dip_hf.kinds.schema import Roles
from dip_hf.marking.sampled import wanted_by
from dip_hf.marking.silent.orders import is_as


def rows_of(source: Source, key: Key) -> Sample:
    """A copy's rows under the key's columns, which a thief may have renamed."""
    settings, kind = key.settings, key.kind
    names = set(with_fields(source.head, kind.columns).column_names)
    if (
        settings.mode == "silent"
        and set(kind.columns if settings.relabel else kind.content) <= names
    ):
        # Without relabel, only which rows are there counts, so the labels may be gone.
        return source.sample(wanted_by(key, kind))
    roles = settings.roles if set(kind.columns) <= names else Roles(settings.task)
    return source.sample(wanted_by(key, source.kind(roles, settings.mode)))


def as_shipped(rows: Sample, key: Key, pool: Pool) -> Scores:
    """For each pool row, 1 if the copy has it as the input did, and 0 if not at all.

    With `relabel`, it is -1 if the copy has it with its other label or order, and 0 if with both.
    """
    found, places = pool.find(rows.hashes)
    own, other = np.zeros((2, len(pool.rows)))
    if not key.settings.relabel:
        own[places] = 1
        return own
    if pool.reorders:
        for place, row in zip(places.tolist(), rows.take(found), strict=True):
            own[place] += is_as(rows.kind, row, pool.rows[place].row())
            other[place] += is_as(rows.kind, row, pool.rows[place].row(other=True))
        return np.sign(own) - np.sign(other)
    groups = rows.groups(key.blueprint.task)[found]
    labels, others = np.array([(row.label, row.other_label) for row in pool.rows])[places].T
    own[places[groups == labels]], other[places[groups == others]] = 1, 1
    return own - other


def is_release_of(source: Source, key: Key) -> bool:
    """Whether the data carries the key's marks, and so is not the unmarked original."""
    rows, pool = rows_of(source, key), key.blueprint.pool
    if pool is None:
        return len(find_marked(rows.hashes, key)[0]) > len(key.ledger.entries) / 10
    shipped = as_shipped(rows, key, pool) > 0
    return not shipped[key.drawn].any() and shipped.mean() > 0.05


def find_marked(hashes: Hashes, key: Key) -> tuple[NDArray[np.void], Indices]:
    """The ledger's entries whose marked input has one of these hashes, and the row of each."""
    entries = key.ledger.entries
    places = find_rows(hashes, entries["marked"])
    return entries[places >= 0], places[places >= 0]
