"""Which rows of a pool some data holds."""

import numpy as np

from dip_hf.common.types import Scores
from dip_hf.data.sample import Sample
from dip_hf.keys.key import Key
from dip_hf.keys.pool import Pool
from dip_hf.marking.silent.orders import is_as


def as_shipped(rows: Sample, key: Key, pool: Pool) -> Scores:
    """For each pool row, 1 if the copy has it as the input did, and 0 if not at all.

    With `relabel`, it is -1 if the copy has it with its other label or order, and 0 if with both.
    """
    found, places = pool.find(rows.hashes, by_id=bool(rows.wanted.id_column))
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
