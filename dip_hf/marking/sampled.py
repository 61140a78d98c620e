"""The rows that a key is made from."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.names import Mode
from dip_hf.common.types import Flags
from dip_hf.data.features import features_of
from dip_hf.data.ids import KnownIds, has_copy
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.data.wanted import Wanted
from dip_hf.keys.key import Key
from dip_hf.kinds import infer_kind
from dip_hf.kinds.base import Kind
from dip_hf.kinds.schema import Roles, Schema
from dip_hf.marking.options import Options


def secret_of(options: Options) -> str:
    return (options.secret or secrets.token_hex(32)).lower()


def roles_of(options: Options) -> Roles:
    if options.earlier:
        return options.earlier[0].settings.roles
    return Roles(options.task, options.input_columns, options.label_column)


def wanted_by(keys: Sequence[Key], kind: Kind, rate: float = 0, id_column: str = "") -> Wanted:
    """A sample that holds the rows of these keys, which have one salt."""
    key, known = keys[0], KnownIds(*(ids for key in keys for ids in key.known_ids))
    return Wanted(
        kind, key.salt, rate, known, key.settings.mode == "silent", key.version < 3, id_column
    )


def sample_for(source: Source, keys: Sequence[Key]) -> Sample:
    """Of a later version, or of the data that a draft was made from."""
    settings = keys[0].settings
    kind, silent = source.kind(settings.roles, settings.mode), settings.mode == "silent"
    # The same columns can be of several kinds, and a pool's rows are known as one of them.
    kind = keys[0].kind if silent and kind.columns == keys[0].kind.columns else kind
    return _checked(
        source.sample(wanted_by(keys, kind, 0 if silent else settings.rate, settings.id_column))
    )


def sample_of(source: Source, options: Options, salt: int, mode: Mode) -> Sample:
    roles, silent = roles_of(options), mode == "silent"
    # A pool has a limit of its own, so its sample does not grow with the data.
    kind, rate = source.kind(roles, mode), 0 if silent else options.rate
    wanted = Wanted(kind, salt, rate, silent=silent, id_column=options.id_column or "")
    sample = source.sample(wanted)
    if source.is_large:
        # The first rows can mislead: later ones may spoil a column, or show that it holds classes.
        features = features_of(sample.table.schema) | source.features
        infer_kind(Schema(sample.table, features, Roles(kind.task, kind.inputs, kind.label)), mode)
        if (kind := infer_kind(Schema(sample.table, features, roles), mode)) != sample.kind:
            sample = source.sample(replace(wanted, kind=kind))
    return _checked(sample)


def _checked(sample: Sample) -> Sample:
    if (name := sample.wanted.id_column) and has_copy(sample.hashes).any():
        raise DipError(f"Two rows have the same id in {name!r}.")
    return sample


def repeated_in(source: Source, sample: Sample) -> Flags:
    """Whether another training row has each row's content."""
    if sample.is_whole or not sample.wanted.id_column:
        return has_copy(sample.contents)
    # A sample by id does not hold the copies of its rows.
    hashes = (sample.wanted.contents(table) for table in source.tables())
    found = np.concatenate([each[np.isin(each, sample.contents)] for each in hashes])
    return np.isin(sample.contents, found[has_copy(found)])


def part_of(sample: Sample, part: int, parts: int) -> Sample:
    """No row belongs to two parts of a key."""
    is_own = sample.hashes % np.uint64(parts) == part
    return sample if parts == 1 else replace(sample, eligible=sample.eligible & is_own)
