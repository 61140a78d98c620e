"""Folders. Files that are not training data are copied as they are."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset

from dip_hf.common.errors import DipError
from dip_hf.common.private import refuse_private
from dip_hf.data.cards import recounted
from dip_hf.data.cluster import Runner
from dip_hf.data.edits import Edits
from dip_hf.data.files import FORMATS, Files, Writer
from dip_hf.data.formats.partition import partitions_of
from dip_hf.data.formats.reading import Reading
from dip_hf.data.formats.records import suffix_of
from dip_hf.data.indexes import Indexes
from dip_hf.data.places import copy_file, is_url
from dip_hf.data.splits import HELD_OUT, TRAINING, UNLABELLED
from dip_hf.media import audio

IMAGE_SUFFIXES = ".png .jpg .jpeg .jfif .webp .bmp .tif .tiff .gif .ppm .pgm .pbm".split()
MEDIA_SUFFIXES = (*IMAGE_SUFFIXES, *audio.SUFFIXES)
# Thumbnails and version history would hold the unmarked originals.
_LEFT_OUT = re.compile(r"\..*|thumbs\.db|desktop\.ini|__macosx|__pycache__", re.IGNORECASE)

_NOT_DATA = re.compile(
    r"readme|licen[cs]e|copying|notice|citation|changelog|requirements|_success$|_metadata$"
    r"|_common_metadata$|dataset_infos?$|config$|class(es|_?names)$|label_?names$",
    re.IGNORECASE,
)
_PAPERWORK = ".md .rst .pdf .py .sh .r .yaml .yml .toml .cfg .cff .bib .svg".split()
# Even packed, a copy of the data is larger than this share of it.
MOST_PARALLEL = 8
LARGEST_OTHER, SMALL_BYTES = 0.05, 2**14


def list_files(root: Path) -> list[Path]:
    """Sorted, and relative to `root`."""
    if is_url(root):
        below = (Path(str(each.relative_to(root))) for each in root.rglob("*") if each.is_file())
        return sorted(file for file in below if not any(map(_LEFT_OUT.fullmatch, file.parts)))
    found: list[Path] = []
    seen = {root.resolve()}

    def fail(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if not _LEFT_OUT.fullmatch(name)]
        for name in folders:
            if (real := Path(os.path.realpath(Path(folder, name)))) in seen:
                raise DipError(f"{Path(folder, name)} is a link to a folder that is already read.")
            seen.add(real)
        relative = Path(folder).relative_to(root)
        found += [relative / name for name in names if not _LEFT_OUT.fullmatch(name)]
    if odd := next((file for file in found if not (root / file).is_file()), None):
        raise DipError(f"{root / odd} is no plain file, but a pipe, a device or a broken link.")
    return sorted(found)


def by_split(files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Training files and held-out files."""
    train = [file for file in files if says(file, TRAINING)]
    held_out = [file for file in files if says(file, HELD_OUT) and not says(file, TRAINING)]
    return train or sorted(set(files) - set(held_out)), held_out


def says(file: Path, words: Iterable[str]) -> bool:
    return not set(re.findall(r"[a-z]+", file.as_posix().lower())).isdisjoint(words)


class Folder:
    """The files of a folder, of which none may be private."""

    def __init__(self, root: Path, files: list[Path]) -> None:
        self.indexes = Indexes(root, files)
        self.root, self.files = root, self.indexes.files
        for file in self.files:
            if file.suffix.lower() not in MEDIA_SUFFIXES:
                refuse_private(root / file)

    def refuse_copies(self, known: Collection[Path], size: int) -> None:
        """Every other file ships as it is, so it must be clear that it holds no training row.

        `known` are the files that are read, and `size` is that of the training data.
        """
        for file in self.files:
            other_split = says(file, (*HELD_OUT, *UNLABELLED)) and not says(file, TRAINING)
            suffix = file.suffix.lower()
            if file in known or other_split or suffix in (".pdf", *IMAGE_SUFFIXES):
                continue
            plain = suffix in (*_PAPERWORK, *FORMATS, "")
            is_paperwork = plain and (suffix in _PAPERWORK or _NOT_DATA.match(file.stem))
            too_large = (self.root / file).stat().st_size > max(LARGEST_OTHER * size, SMALL_BYTES)
            if too_large or not is_paperwork:
                raise DipError(
                    f"{self.root / file} may be another copy of the training data, or belong to "
                    "its rows. Left as it is, it would give the marks away or no longer fit. "
                    "Move it out, or put the name of its split in its name."
                )

    def copy_with(
        self, writers: Mapping[Path, Writer | None], destination: Path, run: Runner
    ) -> None:
        """A file whose writer is None is left out."""
        for folder in sorted({file.parent for file in self.files}):
            (destination / folder).mkdir(parents=True, exist_ok=True)
        # One pass in name order: creation times and inode numbers then single out no file.
        root, destination = self.root.absolute(), destination.absolute()
        every = {file: writers.get(file, partial(copy_file, root / file)) for file in self.files}
        run([partial(write, destination / file) for file, write in every.items() if write])
        self.indexes.write(destination)


class Shards(Files):
    """Files of one format, whose names may say which split they belong to."""

    def __init__(self, folder: Folder, reading: Reading) -> None:
        self.folder, self.reading, root = folder, reading, folder.root
        data = [f for f in folder.files if suffix_of(f) in FORMATS and not _NOT_DATA.match(f.stem)]
        train, held_out = by_split(data)
        if not train:
            raise DipError(f"{root} holds no training data: {', '.join(FORMATS)} or images.")
        size = {file: (root / file).stat().st_size for file in data}
        main = suffix_of(max(train, key=size.__getitem__))
        train = [file for file in train if suffix_of(file) == main]
        total = sum(map(size.__getitem__, train))
        # A small table of no known split is read too, so that none of its rows is marked.
        small = [file for file in data if size[file] <= LARGEST_OTHER * total]
        folder.refuse_copies({*train, *small}, total)
        self.train_files, self.other_files = train, sorted(set(data) - set(train))
        self.held_out_files = [file for file in held_out if suffix_of(file) == main]
        super().__init__([root / file for file in train], reading, partitions_of(train))
        self._refuse_parallel_files()

    def _refuse_parallel_files(self) -> None:
        """Texts in one file and their labels or translations in another are no shards."""
        firsts = {
            re.sub(r"\d+", "", f.name): p for f, p in zip(self.train_files, self.parts, strict=True)
        }
        if not 1 < len(firsts) <= MOST_PARALLEL:
            return
        shapes = [
            (part, [(len(t), set(t.column_names)) for t, _ in part.pieces()])
            for part in firsts.values()
        ]
        for (first, ours), (second, theirs) in combinations(shapes, 2):
            if ours and theirs and sum(n for n, _ in ours) == sum(n for n, _ in theirs):
                lines = suffix_of(first.path) == ".txt" and ours[0][1] == {"text"}
                if lines or ours[0][1].isdisjoint(theirs[0][1]):
                    raise DipError(
                        f"{first.path} and {second.path.name} have as many rows, and seem to "
                        "belong together line by line. Join them into one table."
                    )

    def other_splits(self) -> Iterator[pa.Table]:
        for file in self.other_files:
            # One that cannot be read as this data is of some other kind.
            with suppress(DipError):
                (part,) = Files([self.folder.root / file], self.reading).parts
                yield from (piece.table for piece in part.pieces())

    @cached_property
    def held_out(self) -> Dataset | None:
        for file in self.held_out_files[:1]:
            # It only supplies probes, and training rows can do that as well.
            with suppress(DipError):
                other = Files([self.folder.root / file], self.reading)
                if other.features == self.features:
                    return other.as_dataset(other.head)
        return None

    def write(self, edits: Edits, destination: Path) -> None:
        writers = dict(zip(self.train_files, self.writers(edits), strict=True))
        sizes = np.diff([*(start for start, _ in edits.sample.excerpts), edits.sample.total])
        lost = [len(changes.withheld) for changes, _ in edits.by_part()]
        counts = dict(zip(self.train_files, zip(sizes.tolist(), lost, strict=True), strict=True))
        writers |= recounted(self.folder.root, self.folder.files, counts)
        self.folder.copy_with(writers, destination, self.run)
