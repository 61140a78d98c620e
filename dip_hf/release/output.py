"""Write a release whole or not at all, and never before its key."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dip_hf.common.errors import DipError
from dip_hf.common.private import check_new
from dip_hf.data.files import FORMATS
from dip_hf.data.formats.records import suffix_of
from dip_hf.data.places import is_url
from dip_hf.data.source import Source
from dip_hf.keys.register import NO_BUYER, Copies, save_all
from dip_hf.marking.marked import Marked
from dip_hf.marking.modes import knowing_each_other


def is_inside(path: Path, folder: Path) -> bool:
    # `resolve` raises an error of its own at a loop of links.
    inner, outer = (
        str(each) if is_url(each) else os.path.realpath(each) for each in (path, folder)
    )
    return Path(inner).is_relative_to(outer)


def check_paths(
    source: Path, output: Path, private: Iterable[Path], register: Path | None = None
) -> None:
    """Refuse, before any work, paths that would change the input or ship a secret."""
    check_new(output, "output")
    if is_inside(output, source):
        raise DipError(f"The output {output} is inside the input, which is never changed.")
    taken = [output, source]
    for path in private:
        if any(is_inside(path, folder) for folder in taken):
            raise DipError(f"{path} is private. Give it a path of its own, outside of the data.")
        if path != register or not path.is_dir():
            check_new(path, "file")
        taken.append(path)


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `output` if the block succeeds."""
    folder = output.parent / f".dip-hf-partial-{secrets.token_hex(8)}"
    if is_url(output) and not (bucket := [output, *output.parents][-1]).exists():
        raise DipError(f"There is no {bucket}. Create it first, or mend its name.")
    folder.mkdir(0o700, parents=is_url(output))
    try:
        yield (draft := folder / output.name)
        check_new(output, "output")
        if is_url(output):
            _move_within_store(draft, output)
            return
        # One time for all files, so that none stands out.
        now = time.time_ns()
        for path in (*draft.rglob("*"), draft):
            os.utime(path, ns=(now, now))
        draft.rename(output)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DipError(
            f"There is no room for {output} ({error.strerror}), so nothing was written. A release "
            "takes as much space as its input."
        ) from None
    finally:
        with suppress(OSError):
            folder.rmdir() if is_url(folder) else shutil.rmtree(folder)


def _move_within_store(draft: Any, output: Any) -> None:
    """The store copies each file itself, so no data passes through this machine."""
    names = draft.fs.find(draft.path)
    moved = [output.path + name.removeprefix(draft.path) for name in names]
    if not draft.fs.async_impl:
        for name in moved:
            draft.fs.makedirs(name.rpartition("/")[0], exist_ok=True)
    draft.fs.copy(names, moved)
    draft.fs.rm(names)


def check_format(source: Path, output: Path) -> None:
    wanted, found = (suffix_of(path) + ".gz" * (path.suffix == ".gz") for path in (source, output))
    if source.is_file() and found not in (wanted, ""):
        raise DipError(f"The output has the input's format, so its name must end in {wanted}.")
    if suffix_of(output) in FORMATS and suffix_of(source) not in FORMATS:
        raise DipError(f"The output for {source} is a folder, so {output} is no name for it.")


def write_release(source: Source, marked: Marked, output: Path, key: Path | None) -> None:
    """`key` is a file, or a folder for a key in parts."""
    with staged(output) as draft:
        source.write(marked.edits, draft)
        # After the slow step, so that a full disk leaves no key behind for a release that failed.
        if key and (marked.other_parts or key.is_dir()):
            save_all({NO_BUYER: marked.keys}, key)
        elif key:
            marked.key.save(key)


def write_copies(
    source: Source,
    copies: Iterable[tuple[str, Marked]],
    known: Copies,
    output: Path,
    file_name: str,
    keys: Path,
) -> dict[str, Marked]:
    """`output/BUYER` holds each copy, and the register `keys` its key."""
    written = {}
    with staged(output) as draft:
        for buyer, marked in copies:
            written[buyer] = marked
            (draft / buyer / file_name).parent.mkdir(parents=True, exist_ok=True)
            source.write(marked.edits, draft / buyer / file_name)
        written = knowing_each_other(written, known)
        save_all({buyer: marked.keys for buyer, marked in written.items()}, keys)
    return written
