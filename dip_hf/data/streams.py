"""An IterableDataset is read once to plan, and marked lazily.

Its rows have no fixed places: workers and shuffles reorder them. So an edit goes to the row that
has its content, and only rows that occur once are chosen.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, tee
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import xxhash
from datasets import Dataset, Features

from dip_hf.common.errors import DipError
from dip_hf.common.types import Hashes, Row
from dip_hf.data.edits import Changes, Edits, Splicer
from dip_hf.data.features import plain_types
from dip_hf.data.ids import KnownIds, earlier_repeats
from dip_hf.data.loaded import write_parquet
from dip_hf.data.parts import Tables, is_large, weight
from dip_hf.data.rows import take_rows
from dip_hf.data.sample import Sample
from dip_hf.data.sampling import MOST_REPEATS
from dip_hf.data.source import Source
from dip_hf.data.splits import (
    Splits,
    split_for_marking,
    tables_beside_training,
    with_training_split,
)
from dip_hf.data.wanted import Wanted
from dip_hf.kinds.base import Kind
from dip_hf.kinds.fields import with_fields

BATCH = 1000


def _contents(table: pa.Table, kind: Kind, rows: Iterable[int]) -> list[int]:
    cells = take_rows(with_fields(table, kind.columns).select(kind.columns), rows)
    return [xxhash.xxh3_128_intdigest(ascii(row).encode()) for row in cells]


class Stream(Source):
    def __init__(self, dataset: Splits) -> None:
        self.dataset = dataset
        train, self._held_out = split_for_marking(dataset)
        self.train = train.with_format("arrow")
        read = partial(self.train.iter, BATCH)
        # As text, because NaN does not equal itself.
        if len({repr([t.to_pydict() for t in islice(read(), 1)]) for _ in range(2)}) > 1:
            raise DipError("The stream must give the same rows each time that it is read.")
        to_weigh, to_hold = tee(read())
        self.is_large = is_large(weight(table.nbytes, len(table)) for table in to_weigh)
        self.parts = [Tables(read if self.is_large else list(to_hold).copy)]

    @property
    def features(self) -> Features:
        return self.train.features or super().features

    @property
    def held_out(self) -> Dataset | None:
        return self._held_out

    def sample(self, wanted: Wanted) -> Sample:
        sample = super().sample(wanted)
        if wanted.silent:
            # A pool holds no repeated row, from any source.
            return sample
        hashes, repeats = sample.hashes, earlier_repeats(sample.hashes)
        # Past MOST_REPEATS, the sample of large data does not show all rows that have an input.
        eligible = ~np.isin(hashes, hashes[(repeats >= MOST_REPEATS - 1) & self.is_large])
        shared = np.flatnonzero(np.isin(hashes, hashes[repeats > 0]))
        counts = Counter(contents := _contents(sample.table, sample.kind, shared))
        eligible[shared] &= np.array([counts[each] == 1 for each in contents], bool)
        return replace(sample, eligible=eligible)

    def other_splits(self) -> Iterator[pa.Table]:
        return tables_beside_training(self.dataset)

    def edited(
        self, edits: Edits, batch_size: int | None = None, num_proc: int | None = None
    ) -> Splits:
        sample = edits.sample
        places = sample.places(list(edits.cells))
        contents = _contents(sample.table, sample.kind, places)
        cells = dict(zip(contents, edits.cells.values(), strict=True))
        changed, withheld = sample.hashes[places], sample.hashes[sample.places(edits.withheld)]
        wanted = replace(sample.wanted, known=KnownIds(changed))
        splice = _Splice(wanted, self.features, cells, withheld)
        marked = self.train.map(
            splice, batched=True, batch_size=batch_size or BATCH, features=self.train.features
        )
        return with_training_split(self.dataset, marked.with_format(None))

    def write(self, edits: Edits, destination: Path) -> None:
        write_parquet(self.edited(edits), destination)


@dataclass(frozen=True, repr=False)
class _Splice:
    wanted: Wanted
    features: Features
    cells: dict[int, Row]
    """By the content of the row that they go into."""
    withheld: Hashes

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Only for a worker process that is being started."""
        if get_spawning_popen() is None:
            raise DipError(
                "A marked stream holds the unmarked one, so it cannot be pickled. Ship its rows, "
                "with to_parquet or release.push_to_hub."
            )
        return type(self), tuple(vars(self).values())

    def __call__(self, batch: pa.Table) -> pa.Table:
        plain = plain_types(batch)
        hashes = self.wanted.hashes(plain)
        rows = np.flatnonzero(self.wanted.known.may_hold(hashes)).tolist()
        found = zip(rows, _contents(plain, self.wanted.kind, rows), strict=True)
        cells = {row: self.cells[each] for row, each in found if each in self.cells}
        withheld = np.flatnonzero(np.isin(hashes, self.withheld))
        return Splicer(Changes(cells, withheld), batch, self.features)(batch, [0])
