"""From what the user names or passes to a source."""

import os
import re
from pathlib import Path

from datasets import IterableDataset, IterableDatasetDict

from dip_hf.common.errors import DipError
from dip_hf.common.private import refuse_private
from dip_hf.data.archives import Zipped
from dip_hf.data.files import FORMATS, Files
from dip_hf.data.folders import Folder, Shards, list_files
from dip_hf.data.formats.reading import Reading
from dip_hf.data.formats.records import suffix_of
from dip_hf.data.loaded import Loaded, OnHub, Saved
from dip_hf.data.media_folders import MediaFolder, is_media_file
from dip_hf.data.places import is_url, location
from dip_hf.data.source import Source
from dip_hf.data.splits import Splits
from dip_hf.data.streams import Stream

# More images or recordings than this are data; fewer are the illustrations of a README.
MOST_ILLUSTRATIONS = 20


def open_source(name: str | Path, reading: Reading | None = None) -> Source:
    """A file or a folder, here or at a URL, or else a dataset on the Hub."""
    source = _open(name, reading := reading or Reading())
    if reading.scheduler and not isinstance(source, Files):
        raise DipError(f"A cluster marks files of these formats only: {', '.join(FORMATS)}.")
    return source


def _open(name: str | Path, reading: Reading) -> Source:
    path = location(name)
    if path.is_file():
        refuse_private(path)
        if path.suffix.lower() == ".zip":
            return Zipped(path, lambda folder: _open(folder, reading))
        if suffix_of(path) not in FORMATS:
            raise DipError(f"Cannot read {path}. The known formats are {', '.join(FORMATS)}, .zip.")
        _refuse_listing(path, files := Files([path], reading))
        return files
    if path.is_dir():
        if is_url(path):
            return Shards(Folder(path, list_files(path)), reading)
        if Saved.found_in(path):
            return Saved(path)
        names = list_files(path)
        media = sum(map(is_media_file, names))
        mostly_media = media > min(MOST_ILLUSTRATIONS, 0.75 * len(names))
        return (MediaFolder if mostly_media else Shards)(Folder(path, names), reading)
    if not is_url(path) and os.path.lexists(path):
        raise DipError(f"{name} is a pipe, a device or a broken link. Save its data to a file.")
    # A mistyped path must not fetch a stranger's dataset.
    is_hub_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", str(name))
    if is_hub_name and suffix_of(path) not in FORMATS and not path.parent.exists():
        return OnHub(str(name))
    raise DipError(f"There is no file or folder {name}.")


def _refuse_listing(path: Path, files: Files) -> None:
    """A table of file names is not the data, and its files could not ship with it."""
    for row in files.head.slice(0, 1).to_pylist():
        names = (Path(cell) for cell in row.values() if isinstance(cell, str) and len(cell) < 250)
        if any(is_media_file(name) and (path.parent / name).is_file() for name in names):
            raise DipError(
                f"{path} lists images or recordings. Mark the folder that holds it and them."
            )


def loaded_source(dataset: Splits) -> Loaded | Stream:
    streams = isinstance(dataset, IterableDataset | IterableDatasetDict)
    return Stream(dataset) if streams else Loaded(dataset)


def as_source(data: Source | str | Path | Splits, reading: Reading | None = None) -> Source:
    if isinstance(data, Source):
        return data
    return open_source(data, reading) if isinstance(data, str | Path) else loaded_source(data)
