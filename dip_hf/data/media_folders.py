"""A folder of images or recordings: in a folder for each class, or listed in a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
from datasets import Image

from dip_hf.common.errors import DipError
from dip_hf.common.progress import counted
from dip_hf.data.cards import recounted
from dip_hf.data.edits import Changes, Edits
from dip_hf.data.files import FORMATS, Writer, file_part
from dip_hf.data.folders import IMAGE_SUFFIXES, MEDIA_SUFFIXES, Folder, by_split, says
from dip_hf.data.formats.base import FilePart
from dip_hf.data.formats.reading import Reading
from dip_hf.data.formats.records import suffix_of
from dip_hf.data.parts import Excerpt
from dip_hf.data.source import HeldTable
from dip_hf.data.splits import HELD_OUT, TRAINING
from dip_hf.media import images

# An image's annotations, such as its boxes or its caption, in a file of the same name.
SIDECAR_SUFFIXES = (".txt", ".xml", ".json", ".caption")
LONGEST_SIDECAR = 2000


def is_media_file(file: Path) -> bool:
    return file.suffix.lower() in MEDIA_SUFFIXES


class MediaFolder(HeldTable):
    def __init__(self, folder: Folder, reading: Reading) -> None:
        self.folder, self.root = folder, folder.root
        media = list(filter(is_media_file, folder.files))
        pictures = [file for file in media if file.suffix.lower() in IMAGE_SUFFIXES]
        self.column = "image" if 2 * len(pictures) >= len(media) else "audio"
        self.every_file = pictures if self.column == "image" else sorted({*media} - {*pictures})
        stems = {file.stem for file in self.every_file}
        sidecars = [f for f in folder.files if f.suffix in SIDECAR_SUFFIXES and f.stem in stems]
        tables = sorted({f for f in folder.files if suffix_of(f) in FORMATS} - set(sidecars))
        self.listing: Path | None = None
        listed = self._listed(by_split(tables)[0], reading)
        table = self._classes(reading) if listed is None else listed
        paths = [self.root / picture for picture in self.files]
        size = sum(path.stat().st_size for path in paths)
        folder.refuse_copies({*self.every_file, *sidecars, *filter(None, [self.listing])}, size)
        for path in counted(paths * (self.column == "image"), "Checking", unit="image"):
            images.check_image(path.read_bytes(), str(path))
        self.sidecars = _matched(self.files, sidecars)
        if any(self.sidecars):
            texts = [[self._start_of(file) for file in own] for own in self.sidecars]
            table = pa.table({**{n: table[n] for n in table.column_names}, "annotations": texts})
        super().__init__(
            pa.table(
                {
                    self.column: _cells(paths),
                    **dict(zip(table.column_names, table.columns, strict=True)),
                }
            )
        )

    def _start_of(self, file: Path) -> str:
        return (self.root / file).read_text("utf-8", "replace")[:LONGEST_SIDECAR]

    def _classes(self, reading: Reading) -> pa.Table:
        # "train" is also a class of vehicle, so it is a split only above other folders.
        def in_split(file: Path, words: Iterable[str]) -> bool:
            return says(file.parent.parent, words)

        split = [file for file in self.every_file if in_split(file, TRAINING)]
        rest = [file for file in self.every_file if not in_split(file, HELD_OUT)]
        for files in (split, rest):
            self.files, labels = _below_classes(files)
            if len(set(labels)) > 1 and not {n.lower() for n in labels} <= {*TRAINING, *HELD_OUT}:
                self.fixed_labels = True
                return pa.table({"label": labels})
        if not reading.needs_labels:
            self.files = self.every_file
            return pa.table({})
        raise DipError(
            f"The files in {self.root} have no labels. Put them in one folder for each class, "
            "or list them in metadata.csv with the columns file_name and label."
        )

    def _listed(self, tables: Sequence[Path], reading: Reading) -> pa.Table | None:
        """The one table of the training files, if a table names any."""
        by_name = Counter(file.name for file in self.every_file)
        unique = {file.name: file for file in self.every_file if by_name[file.name] == 1}
        parts = {file: file_part(self.root / file, reading, held=True) for file in tables}
        columns = {file: _column_of_files(file, part, by_name) for file, part in parts.items()}
        if not (listings := [file for file in tables if columns[file]]):
            return None
        if len(listings) != 1:
            raise DipError(f"{self.root} needs exactly one table of its training files.")
        self.listing = listing = listings[0]
        self.notes, column, unlisted = parts[listing], columns[listing], set(self.every_file)
        table, self.files = self.notes.whole(), []
        for row, name in enumerate(table[column].to_pylist(), start=1):
            name = str(name).strip().replace("\\", "/")
            places = (listing.parent / name, Path(name), unique.get(name))
            if (picture := next((p for p in places if p and p in unlisted), None)) is None:
                raise DipError(
                    f"{self.root / listing}, row {row}: {name!r} is listed twice, or is not a file "
                    "in this folder."
                )
            unlisted.remove(picture)
            self.files.append(picture)
        if self.column in set(table.column_names) - {column}:
            raise DipError(
                f"{self.root / listing} has a column {self.column} that holds no file names."
            )
        # The file's own cell has its path.
        return table.drop_columns(column)

    def other_splits(self) -> Iterator[pa.Table]:
        others = sorted(set(self.every_file) - set(self.files))
        yield pa.table({self.column: _cells([self.root / file for file in others])})

    def write(self, edits: Edits, destination: Path) -> None:
        writers: dict[Path, Writer | None] = {
            self.files[row]: partial(Path.write_bytes, data=cells["image"]["bytes"])
            for row, cells in edits.cells.items()
            if "image" in cells
        }
        writers |= {
            f: None for row in edits.withheld for f in (self.files[row], *self.sidecars[row])
        }
        counts = {Path(): (len(self.files), len(edits.withheld))}
        writers |= recounted(self.root, self.folder.files, counts)
        if self.listing:
            notes = {
                r: {n: v for n, v in c.items() if n != "image"} for r, c in edits.cells.items()
            }
            changes = Changes(notes, edits.withheld)
            writers[self.listing] = partial(self.notes.write, changes, Excerpt.joined([]))
        self.folder.copy_with(writers, destination, self.run)


def _cells(paths: Sequence[Path]) -> pa.Array:
    return pa.array([{"bytes": None, "path": str(path)} for path in paths], Image.pa_type)


def _below_classes(pictures: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The class is the first folder in which the pictures differ. Any that lie beside are none."""
    for depth in range(max((len(file.parts) for file in pictures), default=0)):
        below = [file for file in pictures if len(file.parts) > depth + 1]
        if len({file.parts[depth] for file in below}) > 1:
            return below, [file.parts[depth] for file in below]
    return [], []


def _column_of_files(file: Path, part: FilePart, names: Collection[str]) -> str | None:
    try:
        table = part.whole()
    except DipError:
        if file.stem.lower() == "metadata":
            raise
        return None
    for column in table.column_names:
        first = (
            re.split(r"[/\\]", str(cell).strip())[-1] for cell in table[column][:20].to_pylist()
        )
        if column.lower() == "file_name" or any(name in names for name in first):
            return column
    return None


def _matched(pictures: Sequence[Path], sidecars: Sequence[Path]) -> list[list[Path]]:
    """For each picture, the files of its name: those beside it, or else those anywhere."""
    by_stem = defaultdict(list)
    for file in sidecars:
        by_stem[file.stem].append(file)
    shared = Counter(picture.stem for picture in pictures)
    return [
        [
            f
            for f in by_stem[picture.stem]
            if f.parent == picture.parent or shared[picture.stem] == 1
        ]
        for picture in pictures
    ]
