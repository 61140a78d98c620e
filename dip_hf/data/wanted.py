"""Which rows a sample must hold."""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Hashes
from dip_hf.data.ids import KnownIds, hashes_of
from dip_hf.kinds.base import Carrier, Kind
from dip_hf.kinds.cells import plain_cells
from dip_hf.kinds.columns import is_scalar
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
    exact: bool = False
    """As keys of formats 1 and 2 know their rows."""
    id_column: str = ""

    def contents(self, table: pa.Table) -> Hashes:
        """The hashes as they would be without an id column."""
        return replace(self, id_column="").hashes(table)

    def hashes(self, table: pa.Table) -> Hashes:
        if self.id_column:
            return hashes_of(plain_cells(_ids(table, self.id_column)), self.salt)
        kind, table = self.kind, with_fields(table, self.kind.content)
        # A piece of JSON lacks a column that none of its records has.
        for name in set(kind.columns) - set(table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
        if isinstance(kind, Carrier) and not self.silent:
            identities = kind.exact_identities if self.exact else kind.identities
            return hashes_of(identities(table), self.salt)
        return hashes_of(kind.fingerprints(table), self.salt)


def _ids(table: pa.Table, name: str) -> pa.ChunkedArray:
    if name not in table.column_names or not is_scalar(table[name].type) or table[name].null_count:
        raise DipError(f"The id column {name!r} must hold a text or a number in every row.")
    return table[name]
