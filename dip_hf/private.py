"""Files that only their owner may read, and that are never overwritten."""

import os
import tempfile
from pathlib import Path

from dip_hf.errors import DipError


def check_new(path: Path, what: str) -> None:
    """Refuse early, before any long work, a path that could not be created."""
    if os.path.lexists(path):
        raise DipError(f"{path} already exists and is never overwritten. Name a new {what}.")
    if not path.parent.is_dir():
        raise DipError(f"The folder for {path} does not exist. Create it, or name another {what}.")


def write_private(path: Path, content: str, what: str) -> None:
    """Create `path` with mode 0600, whole or not at all."""
    check_new(path, what)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, prefix=".") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        # Unlike a rename, a link fails if the name was taken in the meantime.
        os.link(file.name, path)
