"""Find a key's marked rows in a copy of its release."""

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Hashes, Indices
from dip_hf.data.ids import find_rows
from dip_hf.data.sample import Sample
from dip_hf.data.sampling import Wanted
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.kinds.schema import Roles
from dip_hf.marking.sampled import known_ids


def rows_of(source: Source, key: Key) -> Sample:
    """A copy's rows under the key's columns, which a thief may have renamed."""
    kept = set(key.kind.columns) <= set(source.head.column_names)
    kind = source.kind(key.settings.roles if kept else Roles(key.settings.task))
    return source.sample(Wanted(kind, key.salt, 0, known_ids(key)))


def find_marked(hashes: Hashes, key: Key) -> tuple[NDArray[np.void], Indices]:
    """The ledger's entries whose marked input has one of these hashes, and the row of each."""
    entries = key.ledger.entries
    places = find_rows(hashes, entries["marked"])
    return entries[places >= 0], places[places >= 0]
