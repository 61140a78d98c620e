"""Files that only their owner may read, and that are never overwritten."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from dip_hf.common.errors import DipError

MAX_KEY_BYTES = 256 * 2**20
_PRIVATE = re.compile(
    rb'"format":\s*"dip-hf |"dip_hf_(answers|audit)"|name="dip-hf-private"|\bq0-[0-9a-f]{8}\b'
)


def check_new(path: Path, what: str) -> None:
    """Refuse early, before any long work, a path that could not be created."""
    is_local = isinstance(path, Path)
    if os.path.lexists(path) if is_local else path.exists():
        raise DipError(f"{path} already exists and is never overwritten. Name a new {what}.")
    # An object store has no empty folders.
    if is_local and not path.parent.is_dir():
        raise DipError(f"The folder for {path} does not exist. Create it, or name another {what}.")
    try:
        # Permissions do not tell of a read-only or special file system.
        if is_local:
            tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise DipError(f"Cannot write {path}: {error.strerror}. Name another {what}.") from None


def write_private(path: Path, content: str | bytes, what: str) -> None:
    """Create `path` with mode 0600. If writing fails, no file is left."""
    check_new(path, what)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise


def refuse_private(path: Path) -> None:
    """Stop at a key, or another file of this package that leads to the marked rows."""
    with path.open("rb") as file:
        if _PRIVATE.search(file.read(400)):
            raise DipError(
                f"{path} is a private dip-hf file, such as a key. Move it out of the data."
            )


def read_json(path: Path, what: str) -> Any:
    try:
        if path.is_fifo() or path.is_char_device():
            raise DipError(f"{path} is a pipe or a device. Save the {what} to a file.")
        if path.stat().st_size > MAX_KEY_BYTES:
            raise DipError(f"{path} is over the limit of {MAX_KEY_BYTES >> 20} MiB for a {what}.")
        return parsed(path.read_bytes(), str(path), what)
    except OSError as error:
        raise DipError(f"Cannot read the {what} {path}: {error.strerror}.") from None


def parsed(content: bytes, place: str, what: str) -> Any:
    try:
        return json.loads(content)
    except ValueError, RecursionError:
        raise DipError(f"{place} is not a dip-hf {what}, or is cut short.") from None


def append_line(path: Path, record: object) -> None:
    with open(
        path, "a", encoding="utf-8", opener=lambda p, flags: os.open(p, flags, 0o600)
    ) as file:
        file.write(json.dumps(record) + "\n")


def read_lines(path: Path | None) -> list[Any]:
    """What `append_line` wrote, if anything."""
    lines = path.read_bytes().splitlines() if path and path.is_file() else []
    try:
        return [json.loads(line) for line in lines if line.strip()]
    except ValueError, RecursionError:
        raise DipError(f"{path} is damaged. Remove its broken line.") from None
