"""An IterableDataset is read once to plan, and marked lazily.

Its rows have no fixed places: workers and shuffles reorder them. So an edit goes to the row that
has its content, and only rows that occur once are chosen.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from datasets import Features, IterableDataset
from numpy.typing import NDArray

from dip_hf import keyed
from dip_hf.errors import DipError
from dip_hf.key import Key
from dip_hf.layouts import Row
from dip_hf.marking.columns import Columns, features_of
from dip_hf.marking.rewrite import Edits, Splicer
from dip_hf.marking.rows import Rows, hashes_of, plain_types, turns
from dip_hf.marking.survey import MOST_REPEATS, Sample, Survey, Tables

BATCH = 1000


def _identities(table: pa.Table, columns: Columns, rows: Any) -> list[int]:
    names = [name for name in (*columns.inputs, columns.label) if name]
    cells = Rows(table, Features(), columns).take(rows, names)
    return [xxhash.xxh3_128_intdigest(ascii(row).encode()) for row in cells]


class Stream(Survey):
    def __init__(self, dataset: IterableDataset) -> None:
        self.dataset = dataset.with_format("arrow")
        super().__init__([Tables(partial(self.dataset.iter, BATCH))])
        # As text, because NaN does not equal itself.
        if repr(self.head.to_pydict()) != repr(Survey(self.parts).head.to_pydict()):
            raise DipError("The stream must give the same rows each time that it is read.")
        self.features = dataset.features or features_of(self.head.schema)

    def sample(self, columns: Columns, secret: str, rate: float, earlier: Key | None) -> Sample:
        sample = super().sample(columns, secret, rate, earlier)
        hashes = hashes_of(sample.table[columns.inputs[0]], 0)
        turn = turns(hashes)
        # Past MOST_REPEATS, the sample does not show all rows that have an input.
        eligible = ~np.isin(hashes, hashes[turn >= MOST_REPEATS - 1])
        shared = np.flatnonzero(np.isin(hashes, hashes[turn > 0]))
        counts = Counter(identities := _identities(sample.table, columns, shared))
        eligible[shared] &= np.array([counts[each] == 1 for each in identities], bool)
        return replace(sample, census=replace(sample.census, eligible=eligible))

    def with_edits(self, rows: Rows, edits: Edits, key: Key) -> IterableDataset:
        places, salt = rows.places(list(edits)), keyed.row_salt(key.secret.get_secret_value())
        by_content = dict(
            zip(_identities(rows.table, rows.columns, places), edits.values(), strict=True)
        )
        splice = _Splice(
            rows.columns, self.features, salt, np.sort(rows.hashes(salt)[places]), by_content
        )
        marked = self.dataset.map(
            splice, batched=True, batch_size=BATCH, features=self.dataset.features
        )
        return marked.with_format(None)


@dataclass(frozen=True, repr=False)
class _Splice:
    columns: Columns
    features: Features
    salt: int
    hashes: NDArray[np.uint64]
    edits: dict[int, Row]

    def __call__(self, batch: pa.Table) -> pa.Table:
        plain = plain_types(batch)
        hashes = hashes_of(plain[self.columns.inputs[0]], self.salt)
        near = self.hashes.take(np.searchsorted(self.hashes, hashes), mode="clip")
        rows = np.flatnonzero(near == hashes).tolist()
        found = zip(rows, _identities(plain, self.columns, rows), strict=True)
        edits = {row: self.edits[each] for row, each in found if each in self.edits}
        return Splicer(edits, batch, self.features)(batch, [0])
