"""The formats that users bring."""

import re
from pathlib import Path
from typing import Any

from dip_hf import images
from dip_hf.errors import DipError
from dip_hf.files.arrow import Loaded, OnHub, Saved
from dip_hf.files.base import Reading, Source
from dip_hf.files.folders import IMAGE_SUFFIXES, ImageFolder, Shards, list_files
from dip_hf.files.places import is_url, location
from dip_hf.files.records import PlainText, suffix_of
from dip_hf.files.tables import READERS, Files
from dip_hf.marking.marker import Marker
from dip_hf.marking.options import Options
from dip_hf.private import refuse_private
from dip_hf.triggers import OodImages, OodTexts

# More images than this are data; fewer are the illustrations of a README.
MOST_ILLUSTRATIONS = 20
MOST_OOD_IMAGES = 400


def open_source(name: str | Path, reading: Reading | None = None) -> Source:
    """A file or a folder, here or at a URL, or else a dataset on the Hub."""
    source = _open(name, reading := reading or Reading())
    if reading.scheduler and not isinstance(source, Files | Shards):
        raise DipError(f"A cluster marks files of these formats only: {', '.join(READERS)}.")
    return source


def _open(name: str | Path, reading: Reading) -> Source:
    path = location(name)
    if path.is_file():
        refuse_private(path)
        if suffix_of(path) not in READERS:
            raise DipError(f"Cannot read {path}. The known formats are {', '.join(READERS)}.")
        return Files([path], reading)
    if path.is_dir():
        if is_url(path):
            return Shards(path, list_files(path), reading)
        if Saved.found_in(path):
            return Saved(path)
        files = list_files(path)
        pictures = sum(file.suffix.lower() in IMAGE_SUFFIXES for file in files)
        mostly_pictures = pictures > min(MOST_ILLUSTRATIONS, 0.75 * len(files))
        return (ImageFolder if mostly_pictures else Shards)(path, files, reading)
    # A mistyped path must not fetch a stranger's dataset.
    is_hub_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", str(name))
    if is_hub_name and suffix_of(path) not in READERS and not path.parent.exists():
        return OnHub(str(name))
    raise DipError(f"There is no file or folder {name}.")


def as_source(data: Any) -> Source:
    if isinstance(data, Source):
        return data
    return open_source(data) if isinstance(data, str | Path) else Loaded(data)


def read_ood(path: Path) -> OodImages | OodTexts:
    """The user's own out-of-distribution content: a folder of images, or a text on each line."""
    if not path.is_dir():
        return OodTexts(PlainText(path, Reading()).table["text"].to_pylist())
    files = [path / file for file in list_files(path) if file.suffix.lower() in IMAGE_SUFFIXES]
    if not files:
        raise DipError(f"{path} holds no images.")
    opened = (images.open_image(file.read_bytes(), str(file)) for file in files[:MOST_OOD_IMAGES])
    return OodImages([OodImages.shrink(images.upright(image)) for image in opened])


def marker_of(source: Source, options: Options) -> Marker:
    return Marker(
        source.data, source.features, source.held_out, options, fixed_labels=source.fixed_labels
    )
