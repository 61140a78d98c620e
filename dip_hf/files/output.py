"""Write a release whole or not at all, and never before its key."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dip_hf.errors import DipError
from dip_hf.files.base import Source
from dip_hf.files.folders import READERS
from dip_hf.files.records import suffix_of
from dip_hf.marking.marker import Marked
from dip_hf.private import check_new


def check_paths(source: Path, output: Path, private: Iterable[Path]) -> None:
    """Refuse, before any work, paths that would change the input or ship a secret."""
    check_new(output, "output")
    if output.resolve().is_relative_to(source.resolve()):
        raise DipError(f"The output {output} is inside the input, which is never changed.")
    taken = [output.resolve(), source.resolve()]
    for path in private:
        if any(path.resolve().is_relative_to(folder) for folder in taken):
            raise DipError(f"{path} is private. Give it a path of its own, outside of the data.")
        check_new(path, "file")
        taken.append(path.resolve())


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `output` if the block succeeds."""
    with tempfile.TemporaryDirectory(prefix=".dip-hf-partial-", dir=output.parent) as folder:
        draft = Path(folder, output.name)
        yield draft
        # One time for all files, so that none stands out.
        now = time.time_ns()
        for path in (*draft.rglob("*"), draft):
            os.utime(path, ns=(now, now))
        check_new(output, "output")
        draft.rename(output)


def check_format(source: Path, output: Path) -> None:
    wanted, found = (suffix_of(path) + ".gz" * (path.suffix == ".gz") for path in (source, output))
    if source.is_file() and found not in (wanted, ""):
        raise DipError(f"The output has the input's format, so its name must end in {wanted}.")
    if suffix_of(output) in READERS and suffix_of(source) not in READERS:
        raise DipError(f"The output for {source} is a folder, so {output} is no name for it.")


def write_release(source: Source, marked: Marked, output: Path, key: Path | None) -> None:
    with staged(output) as draft:
        source.write(marked.edits, draft)
        # After the slow step, so that a full disk leaves no key behind for a release that failed.
        if key:
            marked.key.save(key)


def write_copies(
    source: Source, copies: Mapping[str, Marked], output: Path, file_name: str, keys: Path
) -> None:
    """`output/BUYER` holds each copy, and `keys/BUYER.key` its key."""
    with staged(output) as draft:
        for buyer, marked in copies.items():
            (draft / buyer / file_name).parent.mkdir(parents=True, exist_ok=True)
            source.write(marked.edits, draft / buyer / file_name)
        keys.mkdir(0o700)
        for buyer, marked in copies.items():
            marked.key.save(keys / f"{buyer}.key")
