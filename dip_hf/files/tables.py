"""Files of one format as one table, which is held whole only if it is small or asked for."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Features

from dip_hf.files.arrow import Parquet
from dip_hf.files.base import Reading, Source
from dip_hf.files.cluster import on_cluster
from dip_hf.files.delimited import Delimited
from dip_hf.files.json_records import JsonRecords
from dip_hf.files.large import FilePart, ParquetPart, TextPart
from dip_hf.files.records import PlainText, suffix_of
from dip_hf.marking.columns import features_of
from dip_hf.marking.rewrite import Edits
from dip_hf.marking.survey import Survey, is_large, joined, one_by_one

READERS: dict[str, Any] = {
    ".csv": Delimited,
    ".tsv": Delimited,
    ".json": JsonRecords,
    ".jsonl": JsonRecords,
    ".ndjson": JsonRecords,
    ".txt": PlainText,
    ".parquet": Parquet,
}


def read_whole(path: Path, reading: Reading) -> Source:
    return READERS[suffix_of(path)](path, reading)


def _shared_out(edits: Edits, starts: Sequence[int]) -> list[Edits]:
    """The edits of each file, counted from its own first row."""
    rows = sorted(edits)
    bounds = pairwise([*np.searchsorted(rows, starts).tolist(), len(rows)])
    return [
        {row - start: edits[row] for row in rows[first:last]}
        for start, (first, last) in zip(starts, bounds, strict=True)
    ]


class Files(Source):
    def __init__(self, paths: Sequence[Path], reading: Reading) -> None:
        self.paths, self.reading, kind = paths, reading, READERS[suffix_of(paths[0])]
        # A worker has another working folder.
        places = [path.absolute() if reading.scheduler else path for path in paths]
        self.parts: list[FilePart] = [
            ParquetPart(path) if kind is Parquet else TextPart(path, kind, reading)
            for path in places
        ]
        self.survey, self.run = None, one_by_one
        if is_large(part.weight() for part in self.parts) and (
            kind is Parquet or kind.has_lines(paths[0], reading)
        ):
            if reading.scheduler:
                self.run = partial(on_cluster, reading.scheduler)
            self.survey = Survey(self.parts, self.run)

    @cached_property
    def _whole(self) -> list[Source]:
        return [read_whole(path, self.reading) for path in self.paths]

    @cached_property
    def table(self) -> pa.Table:
        return joined([each.table for each in self._whole])

    @property
    def data(self) -> pa.Table | Survey:
        return self.survey or self.table

    @property
    def features(self) -> Features:
        return features_of((self.survey.head if self.survey else self.table).schema)

    def writers(self, edits: Edits) -> list[Callable[[Path], None]]:
        """One for each file. For large files, `edits` must come from the latest sample."""
        if self.survey is None:
            starts = [0, *accumulate(len(each.table) for each in self._whole[:-1])]
            pairs = zip(self._whole, _shared_out(edits, starts), strict=True)
            return [partial(whole.write, own) for whole, own in pairs]
        assert self.survey.latest is not None
        first_rows, kept = zip(*self.survey.latest.parts, strict=True)
        triples = zip(self.parts, kept, _shared_out(edits, first_rows), strict=True)
        return [partial(part.write, some, own) for part, some, own in triples]

    def write(self, edits: Edits, destination: Path) -> None:
        (writer,) = self.writers(edits)
        self.run([partial(writer, destination.absolute())])
