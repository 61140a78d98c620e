"""Files of one format as one table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from dip_hf.common.types import Row
from dip_hf.data.cluster import on_cluster
from dip_hf.data.edits import Edits
from dip_hf.data.formats.base import FilePart
from dip_hf.data.formats.conll import Conll
from dip_hf.data.formats.delimited import Delimited
from dip_hf.data.formats.json_records import JsonRecords
from dip_hf.data.formats.parquet import ParquetPart
from dip_hf.data.formats.partition import Partition
from dip_hf.data.formats.plain_text import reader_of_tabs, reader_of_text
from dip_hf.data.formats.reading import Reading
from dip_hf.data.formats.records import RecordFile, suffix_of
from dip_hf.data.formats.text_part import TextPart
from dip_hf.data.formats.workbook import WorkbookPart
from dip_hf.data.parts import is_large
from dip_hf.data.source import Source


def _sniffed(reader_of: Callable[[Path, Reading], type[RecordFile]]) -> Callable[..., FilePart]:
    return lambda path, reading, held: TextPart(
        path, reading, held, reader=reader_of(path, reading)
    )


FORMATS: dict[str, Callable[[Path, Reading, bool], FilePart]] = {
    ".csv": partial(TextPart, reader=Delimited),
    ".tsv": _sniffed(reader_of_tabs),
    ".json": partial(TextPart, reader=JsonRecords),
    ".jsonl": partial(TextPart, reader=JsonRecords),
    ".ndjson": partial(TextPart, reader=JsonRecords),
    ".txt": _sniffed(reader_of_text),
    ".conll": partial(TextPart, reader=Conll),
    ".conllu": partial(TextPart, reader=Conll),
    ".parquet": ParquetPart,
    ".xlsx": WorkbookPart,
}
Writer = Callable[[Path], object]


def file_part(path: Path, reading: Reading, held: bool) -> FilePart:
    return FORMATS[suffix_of(path)](path, reading, held)


class Files(Source):
    parts: Sequence[FilePart]

    def __init__(
        self, paths: Sequence[Path], reading: Reading, partitions: Sequence[Row] = ()
    ) -> None:
        # A worker has another working folder.
        places = [path.absolute() if reading.scheduler else path for path in paths]
        self.parts = [file_part(path, reading, False) for path in places]
        self.is_large = is_large(part.weight() for part in self.parts)
        if not self.is_large or self.parts[0].must_be_held():
            self.parts = [replace(part, held=True) for part in self.parts]
        elif reading.scheduler:
            self.run = partial(on_cluster, reading.scheduler)
        if any(partitions):
            pairs = zip(self.parts, partitions, strict=True)
            self.parts = [Partition(p.path, reading, file=p, cells=cells) for p, cells in pairs]

    def rough_count(self) -> int:
        weights = [part.weight() for part in self.parts]
        largest = self.parts[weights.index(max(weights))]
        return largest.rough_count() * sum(weights) // max(1, *weights)

    def writers(self, edits: Edits) -> list[Writer]:
        """One for each file."""
        pairs = zip(self.parts, edits.by_part(), strict=True)
        return [partial(part.write, *own) for part, own in pairs]

    def write(self, edits: Edits, destination: Path) -> None:
        (writer,) = self.writers(edits)
        self.run([partial(writer, destination.absolute())])
