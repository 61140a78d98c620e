"""The rows that a key is made from."""

import secrets
from dataclasses import replace

from dip_hf.common.names import Mode
from dip_hf.data.features import features_of
from dip_hf.data.ids import KnownIds
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.data.wanted import Wanted
from dip_hf.keys.key import Key
from dip_hf.kinds import infer_kind
from dip_hf.kinds.base import Kind
from dip_hf.kinds.schema import Roles, Schema
from dip_hf.marking.options import Options
from dip_hf.stats import keyed


def secret_of(options: Options) -> str:
    given = options.extend.secret.get_secret_value() if options.extend else options.secret
    return (given or secrets.token_hex(32)).lower()


def roles_of(options: Options) -> Roles:
    if options.extend:
        return options.extend.settings.roles
    return Roles(options.task, options.input_columns, options.label_column)


def rate_of(options: Options) -> float:
    return (options.extend.settings if options.extend else options).rate


def wanted_by(key: Key, kind: Kind, rate: float = 0) -> Wanted:
    """A sample that holds the key's own rows."""
    return Wanted(kind, key.salt, rate, KnownIds(*key.known_ids), key.settings.mode == "silent")


def sample_of(source: Source, options: Options, secret: str, mode: Mode) -> Sample:
    roles = roles_of(options)
    # A pool has a limit of its own, so its sample does not grow with the data.
    kind, rate = source.kind(roles, mode), 0 if mode == "silent" else rate_of(options)
    if options.extend and mode == "silent" and kind.columns == options.extend.kind.columns:
        # The same columns can be of several kinds, and a pool's rows are known as one of them.
        return source.sample(wanted_by(options.extend, options.extend.kind))
    if options.extend:
        wanted = wanted_by(options.extend, kind, rate)
    else:
        wanted = Wanted(kind, keyed.row_salt(secret), rate, silent=mode == "silent")
    sample = source.sample(wanted)
    if source.is_large:
        # The first rows can mislead: later ones may spoil a column, or show that it holds classes.
        features = features_of(sample.table.schema) | source.features
        infer_kind(Schema(sample.table, features, Roles(kind.task, kind.inputs, kind.label)), mode)
        if (kind := infer_kind(Schema(sample.table, features, roles), mode)) != sample.kind:
            sample = source.sample(replace(wanted, kind=kind))
    return sample
