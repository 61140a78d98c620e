"""A path on this machine, or any location that fsspec knows."""

import shutil
from pathlib import Path
from typing import cast

lazy from upath import UPath

from dip_hf.common.errors import DipError, require_extra


def is_url(name: object) -> bool:
    return "://" in str(name)


def location(name: str | Path) -> Path:
    """For a URL, an object with the methods of a Path. Credentials come from fsspec's settings."""
    if not isinstance(name, str) or not is_url(name):
        return Path(name) if isinstance(name, str) else name
    if name.startswith("file://"):
        return Path(name.removeprefix("file://"))
    require_extra("cluster", "upath")

    try:
        path = UPath(name)
        _ = path.fs
    except (ValueError, ImportError) as error:
        raise DipError(f"Cannot open {name}: {error}") from None
    return cast(Path, path)


def copy_file(source: Path, destination: Path) -> None:
    if not (is_url(source) or is_url(destination)):
        shutil.copyfile(source, destination)
        return
    with source.open("rb") as reader, destination.open("wb") as writer:
        shutil.copyfileobj(reader, writer, 2**20)
