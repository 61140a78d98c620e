"""A zip file of a folder. It is unpacked into a private folder, and the release is packed again."""

import shutil
import tempfile
import time
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
from datasets import Dataset, Features

from dip_hf.common.errors import DipError
from dip_hf.data.edits import Edits
from dip_hf.data.folders import list_files
from dip_hf.data.source import Source

MOST_COMPRESSION = 200
SMALL_BYTES = 2**26


def _unpack(path: Path, folder: Path) -> None:
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > max(SMALL_BYTES, MOST_COMPRESSION * path.stat().st_size):
                raise DipError(f"{path} unpacks to over {MOST_COMPRESSION} times its size.")
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DipError(f"{path} is not a readable zip file: {error}") from None


class Zipped(Source):
    def __init__(self, path: Path, open_folder: Callable[[Path], Source]) -> None:
        private = tempfile.mkdtemp(prefix="dip-hf-")
        weakref.finalize(self, shutil.rmtree, private, ignore_errors=True)
        (folder := Path(private, path.name)).mkdir()
        _unpack(path, folder)
        self.inside = inside = open_folder(folder)
        self.parts, self.is_large = inside.parts, inside.is_large
        self.fixed_labels = inside.fixed_labels

    @property
    def features(self) -> Features:
        return self.inside.features

    @property
    def held_out(self) -> Dataset | None:
        return self.inside.held_out

    def other_splits(self) -> Iterator[pa.Table]:
        return self.inside.other_splits()

    def write(self, edits: Edits, destination: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="dip-hf-") as scratch:
            self.inside.write(edits, folder := Path(scratch, "release"))
            now = time.localtime()[:6]
            with destination.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
                for name in list_files(folder):
                    # One time for all files, so that none stands out.
                    member = zipfile.ZipInfo.from_file(folder / name, name)
                    member.date_time, member.compress_type = now, zipfile.ZIP_DEFLATED
                    with (folder / name).open("rb") as reader, archive.open(member, "w") as writer:
                        shutil.copyfileobj(reader, writer)
