"""Read and patch a text file as a stream, in its own encoding and compression."""

import codecs
import gzip
import io
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from dip_hf.common.errors import DipError, Remedy
from dip_hf.data.formats.reading import Reading

COPY_CHARACTERS = 2**20
Patch = tuple[int, str, str]
"""The place of a record's first character, its text, and its new text."""


def is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _opened(path: Path, mode: str, zipped: bool) -> Iterator[Any]:
    with path.open(mode) as file:
        if not zipped:
            yield file
            return
        with gzip.GzipFile("", mode, 6, file, mtime=0) as content:
            yield content


def decoded(path: Path, reading: Reading, size: int = -1) -> Iterator[str]:
    """The text, from `size` bytes at a time. It must encode to the same bytes again."""
    encoding, line, first = reading.encoding, 1, True
    try:
        "".encode(encoding)
    except LookupError:
        raise DipError(f"There is no encoding named {encoding!r}.") from None
    decoder = codecs.getincrementaldecoder(encoding)()
    encoder = codecs.getincrementalencoder(encoding)()
    read, written = xxhash.xxh3_64(), xxhash.xxh3_64()
    try:
        with _opened(path, "rb", is_zipped(path)) as file:
            while content := file.read(size):
                text = decoder.decode(content)
                if first and "\0" in text[:200]:
                    raise DipError(
                        f"{path}, line 1: there are NUL bytes.",
                        Remedy("encoding", "utf-16-le", "If it is UTF-16, give {}."),
                    )
                if encoding != "utf-8":
                    read.update(content)
                    written.update(encoder.encode(text))
                line, first = line + content.count(b"\n"), False
                yield text
            decoder.decode(b"", final=True)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise DipError(f"{path} is not a whole gzip file.") from None
    except UnicodeError as error:
        line += (
            error.object.count(b"\n", 0, error.start)
            if isinstance(error, UnicodeDecodeError)
            else 0
        )
        raise DipError(
            f"{path}, line {line}: this is not {encoding} text.",
            Remedy("encoding", "cp1252", "Name the file's encoding, as in {}."),
        ) from None
    if read.digest() != written.digest():
        raise DipError(
            f"{path} would not keep its bytes in {encoding}.",
            Remedy("encoding", "utf-16-be", "Name the exact encoding, as in {}."),
        )


def write_patched(
    path: Path, reading: Reading, patches: Iterable[Patch], destination: Path
) -> None:
    """Copy the file, with the patches in the order of their places."""
    zipped, at = is_zipped(path), 0
    with _opened(path, "rb", zipped) as source, _opened(destination, "wb", zipped) as output:
        reader = io.TextIOWrapper(source, reading.encoding, newline="")
        writer = codecs.getwriter(reading.encoding)(output)
        try:
            for start, old, new in patches:
                for place in range(at, start, COPY_CHARACTERS):
                    writer.write(reader.read(min(COPY_CHARACTERS, start - place)))
                if reader.read(len(old)) != old:
                    raise DipError(f"{path} changed while it was being marked.")
                writer.write(new)
                at = start + len(old)
        except UnicodeEncodeError:
            raise DipError(f"The trigger cannot be written in {reading.encoding}.") from None
        shutil.copyfileobj(reader, writer, COPY_CHARACTERS)
