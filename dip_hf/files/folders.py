"""Folders of shards or of images. Files that are not training data are copied as they are."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa
from datasets import Dataset, Features, Image
from tqdm.auto import tqdm

from dip_hf import images
from dip_hf.errors import DipError
from dip_hf.files.base import Reading, Source
from dip_hf.files.places import copy_file, is_url
from dip_hf.files.records import suffix_of
from dip_hf.files.tables import READERS, Files, read_whole
from dip_hf.marking.columns import features_of
from dip_hf.marking.rewrite import Edits
from dip_hf.marking.survey import Run, Survey, one_by_one
from dip_hf.private import refuse_private

IMAGE_SUFFIXES = ".png .jpg .jpeg .jfif .webp .bmp .tif .tiff .gif .ppm .pgm .pbm".split()
# Thumbnails and version history would hold the unmarked originals.
_LEFT_OUT = re.compile(r"\..*|thumbs\.db|desktop\.ini|__macosx|__pycache__", re.IGNORECASE)
_NOT_DATA = re.compile(r"readme|licen[cs]e|citation|dataset_infos?$|config$", re.IGNORECASE)
_TRAIN = {"train", "training"}
_HELD_OUT = {"validation", "valid", "val", "dev", "test", "testing", "eval"}
_UNLABELLED = {"unsupervised", "unlabeled", "unlabelled"}
Writers = dict[Path, Callable[[Path], object]]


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
            if (real := Path(folder, name).resolve()) in seen:
                raise DipError(f"{Path(folder, name)} is a link to a folder that is already read.")
            seen.add(real)
        relative = Path(folder).relative_to(root)
        found += [relative / name for name in names if not _LEFT_OUT.fullmatch(name)]
    return sorted(found)


def _by_split(
    files: Sequence[Path], words: Callable[[Path], set[str]]
) -> tuple[list[Path], list[Path]]:
    """Training files and held-out files."""
    held_out = [file for file in files if words(file) & _HELD_OUT and not words(file) & _TRAIN]
    train = [file for file in files if words(file) & _TRAIN]
    return train or sorted(set(files) - set(held_out)), held_out


def _words(file: Path) -> set[str]:
    return set(re.findall(r"[a-z]+", file.as_posix().lower()))


class _Folder(Source):
    def __init__(self, root: Path, files: list[Path]) -> None:
        self.root, self.files = root, files
        for file in files:
            if file.suffix.lower() not in IMAGE_SUFFIXES:
                refuse_private(root / file)

    def copy_with(self, writers: Writers, destination: Path, run: Run = one_by_one) -> None:
        for folder in sorted({file.parent for file in self.files}):
            (destination / folder).mkdir(parents=True, exist_ok=True)
        # One pass in name order: creation times and inode numbers then single out no file.
        root, destination = self.root.absolute(), destination.absolute()
        every = {file: partial(copy_file, root / file) for file in self.files} | writers
        run([partial(write, destination / file) for file, write in every.items()])


class Shards(_Folder):
    """Files of one format, whose names may say which split they belong to."""

    def __init__(self, root: Path, files: list[Path], reading: Reading) -> None:
        super().__init__(root, files)
        self.reading = reading
        data = [f for f in files if suffix_of(f) in READERS and not _NOT_DATA.match(f.stem)]
        train, held_out = _by_split(data, _words)
        if not train:
            raise DipError(f"{root} holds no training data: {', '.join(READERS)} or images.")
        size = {file: (root / file).stat().st_size for file in data}
        main = suffix_of(max(train, key=size.__getitem__))
        train = [file for file in train if suffix_of(file) == main]
        others = [f for f in sorted(set(data) - {*train, *held_out}) if not _words(f) & _UNLABELLED]
        if rivals := [f for f in others if size[f] > sum(map(size.__getitem__, train)) / 20]:
            raise DipError(
                f"{root / rivals[0]} may be another copy of {train[0]}, and left unmarked it would "
                "give the marks away. Move it out, or put the name of its split in its name."
            )
        self.train_files, self.train = train, Files([root / file for file in train], reading)
        self.held_out_files = [file for file in held_out if suffix_of(file) == main]

    @property
    def table(self) -> pa.Table:
        return self.train.table

    @property
    def data(self) -> pa.Table | Survey:
        return self.train.data

    @property
    def features(self) -> Features:
        return self.train.features

    @cached_property
    def held_out(self) -> Dataset | None:
        for file in self.held_out_files[:1]:
            # It only supplies probes, and training rows can do that as well.
            with suppress(DipError):
                part = Files([self.root / file], self.reading)
                if part.features == self.features:
                    return part.as_dataset(part.survey and part.survey.head)
        return None

    def write(self, edits: Edits, destination: Path) -> None:
        writers: Writers = dict(zip(self.train_files, self.train.writers(edits), strict=True))
        self.copy_with(writers, destination, self.train.run)


class ImageFolder(_Folder):
    """Class folders, or images listed under `file_name` in a metadata file."""

    def __init__(self, root: Path, files: list[Path], reading: Reading) -> None:
        super().__init__(root, files)
        listings = [f for f in files if f.stem.lower() == "metadata" and suffix_of(f) in READERS]
        self.listing: Path | None = None
        if listings:
            self._read_listing(_by_split(listings, _words)[0], reading)
        else:
            self._read_class_folders()
        for picture in tqdm(self.pictures, "Checking", unit="image", delay=2, leave=False):
            images.check_image((root / picture).read_bytes(), str(root / picture))
        cells = [{"bytes": None, "path": str(root / picture)} for picture in self.pictures]
        self.table = self.table.add_column(0, "image", pa.array(cells, Image.pa_type))

    def _read_class_folders(self) -> None:
        pictures = [file for file in self.files if file.suffix.lower() in IMAGE_SUFFIXES]
        # "train" is also a class of vehicle, so it is a split only above other folders.
        split = [f for f in pictures if len(f.parts) > 2 and f.parts[0].lower() in _TRAIN]
        depth = 1 if split else 0
        pictures = [f for f in pictures if len(f.parts) <= 2 or f.parts[0].lower() not in _HELD_OUT]
        self.pictures = [file for file in split or pictures if len(file.parts) > depth + 1]
        labels = [file.parts[depth] for file in self.pictures]
        if len(set(labels)) < 2 or {label.lower() for label in labels} <= _TRAIN | _HELD_OUT:
            raise DipError(
                f"The images in {self.root} have no labels. Put them in one folder for each class, "
                "or list them in metadata.csv with the columns file_name and label."
            )
        self.table, self.fixed_labels = pa.table({"label": labels}), True

    def _read_listing(self, listings: list[Path], reading: Reading) -> None:
        if len(listings) != 1:
            raise DipError(f"{self.root} needs exactly one metadata file for its training images.")
        self.listing = listing = listings[0]
        self.notes = read_whole(self.root / listing, reading)
        self.table, place = self.notes.table, self.root / listing
        columns = [name for name in self.table.column_names if name.lower() == "file_name"]
        if not columns or "image" in self.table.column_names:
            raise DipError(f"{place} needs a column file_name, and none named image.")
        names = [
            str(name).strip().replace("\\", "/") for name in self.table[columns[0]].to_pylist()
        ]
        self.pictures = [listing.parent / name for name in names]
        unlisted = set(self.files)
        for row, picture in enumerate(self.pictures, start=1):
            if picture not in unlisted:
                raise DipError(
                    f"{place}, row {row}: {names[row - 1]!r} is listed twice, or is not a file "
                    "in this folder."
                )
            unlisted.remove(picture)

    @property
    def features(self) -> Features:
        return features_of(self.table.schema)

    def write(self, edits: Edits, destination: Path) -> None:
        writers: Writers = {
            self.pictures[row]: partial(Path.write_bytes, data=cells["image"]["bytes"])
            for row, cells in edits.items()
            if "image" in cells
        }
        if self.listing:
            notes = {r: {n: v for n, v in c.items() if n != "image"} for r, c in edits.items()}
            writers[self.listing] = partial(self.notes.write, notes)
        self.copy_with(writers, destination)
