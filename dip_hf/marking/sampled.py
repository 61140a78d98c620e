"""The rows that a key is made from."""

import secrets
from dataclasses import replace

from dip_hf.data.features import features_of
from dip_hf.data.ids import KnownIds
from dip_hf.data.sample import Sample
from dip_hf.data.sampling import Wanted
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.kinds import infer_kind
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


def known_ids(key: Key | None) -> KnownIds:
    entries = [key.ledger.entries[name] for name in ("row", "source", "marked")] if key else []
    return KnownIds(*entries)


def sample_of(source: Source, options: Options, secret: str) -> Sample:
    earlier, roles, rate = options.extend, roles_of(options), rate_of(options)
    wanted = Wanted(source.kind(roles), keyed.row_salt(secret), rate, known_ids(earlier))
    sample = source.sample(wanted)
    if source.is_large:
        # The first rows can mislead: later ones may spoil a column, or show that it holds classes.
        kind, features = sample.kind, features_of(sample.table.schema) | source.features
        infer_kind(Schema(sample.table, features, Roles(kind.task, kind.inputs, kind.label)))
        if (kind := infer_kind(Schema(sample.table, features, roles))) != sample.kind:
            sample = source.sample(replace(wanted, kind=kind))
    return sample
