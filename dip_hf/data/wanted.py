"""Which rows a sample must hold."""

from dataclasses import dataclass, field

import pyarrow as pa

from dip_hf.common.types import Hashes
from dip_hf.data.ids import KnownIds, hashes_of
from dip_hf.kinds.base import Carrier, Kind
from dip_hf.kinds.fields import with_fields


@dataclass(frozen=True)
class Wanted:
    """Neither the secret nor the draw follows from this, so workers may have it."""

    kind: Kind
    salt: int
    rate: float
    """The sample holds several times this share of the rows."""
    known: KnownIds = field(default_factory=KnownIds)
    """The rows of an earlier key, which are always kept."""
    silent: bool = False

    def hashes(self, table: pa.Table) -> Hashes:
        kind, table = self.kind, with_fields(table, self.kind.content)
        # A piece of JSON lacks a column that none of its records has.
        for name in set(kind.columns) - set(table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
        if isinstance(kind, Carrier) and not self.silent:
            return hashes_of(kind.identities(table), self.salt)
        return hashes_of(kind.fingerprints(table), self.salt)
