"""Find a key's marked rows in a copy of its release."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.errors import DipError
from dip_hf.common.types import Hashes, Indices
from dip_hf.data.ids import find_rows
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.kinds.fields import with_fields
from dip_hf.kinds.schema import Roles
from dip_hf.marking.sampled import wanted_by
from dip_hf.marking.silent.presence import as_shipped
from dip_hf.marking.way import ANOTHER_COPY


def rows_of(source: Source, key: Key, *alike: Key) -> Sample:
    """A copy's rows under the key's columns, which a thief may have renamed."""
    settings, kind = key.settings, key.kind
    names = set(with_fields(source.head, kind.columns).column_names)
    # Which rows are there shows without their labels, unless those were drawn.
    if set(kind.columns if settings.relabel else kind.content) <= names and key.version > 2:
        return source.sample(wanted_by([key, *alike], kind))
    roles = settings.roles if set(kind.columns) <= names else Roles(settings.task)
    return source.sample(wanted_by([key, *alike], source.kind(roles, settings.mode)))


def is_release_of(source: Source, key: Key) -> bool:
    """Whether the data carries the key's marks, and so is not the unmarked original."""
    return _carries(rows_of(source, key), key)


def _carries(rows: Sample, key: Key) -> bool:
    if (pool := key.blueprint.pool) is None:
        return len(find_marked(rows.hashes, key)[0]) > len(key.ledger.entries) / 10
    shipped = as_shipped(rows, key, pool) > 0
    return not shipped[key.drawn].any() and float(shipped.mean()) > 0.05


def find_marked(hashes: Hashes, key: Key) -> tuple[NDArray[np.void], Indices]:
    """The ledger's entries whose marked input has one of these hashes, and the row of each."""
    entries = key.ledger.entries
    places = find_rows(hashes, entries["marked"])
    return entries[places >= 0], places[places >= 0]


def refuse_others_copies(source: Source, others: Sequence[Key]) -> None:
    """Data that carries the marks of one of these keys must not get another's too."""
    samples: dict[object, Sample] = {}
    for key in others:
        # A key for other data has no rows here.
        with suppress(DipError):
            if (shared := (key.salt, key.kind)) not in samples:
                alike = [each for each in others if (each.salt, each.kind) == shared]
                samples[shared] = rows_of(source, *alike)
        if shared in samples and _carries(samples[shared], key):
            raise DipError(ANOTHER_COPY)


def refuse_copies_beside(source: Source, keys: Sequence[Key]) -> None:
    """The same for the other keys in the folder that these were loaded from."""
    others, own = [], {key.commitment for key in keys}
    for path in sorted(keys[0].path.parent.glob("*.key")) if keys and keys[0].path else ():
        with suppress(DipError):
            others.append(Key.load(path))
    refuse_others_copies(source, [key for key in others if key.commitment not in own])
