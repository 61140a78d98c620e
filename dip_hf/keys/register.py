"""A folder of keys is the seller's register of who has which version."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dip_hf.common.errors import DipError
from dip_hf.common.private import check_new
from dip_hf.keys.key import Key

Copies = dict[str, tuple[Key, ...]]
"""For each buyer, the newest key of each part."""
NO_BUYER = "owner"


def newest(named: Iterable[tuple[str, Key]]) -> Copies:
    """The versions of one copy have one draw. They count once, under the first one's name."""
    versions = defaultdict(list)
    for name, key in named:
        versions[key.commitment, key.nonce].append((name, key))
    copies = defaultdict(list)
    for each in versions.values():
        each.sort(key=lambda pair: (pair[1].edition, len(pair[1].ledger.edits)))
        copies[each[0][0]].append(each[-1][1])
    return {
        name: tuple(sorted(keys, key=lambda k: k.settings.part)) for name, keys in copies.items()
    }


def copies_in(paths: Iterable[str | os.PathLike[str]]) -> Copies:
    """Of key files, and of folders of them."""
    places = [Path(path) for path in paths]
    files = [
        f for path in places for f in (sorted(path.glob("*.key")) if path.is_dir() else [path])
    ]
    return by_buyer({file: Key.load(file) for file in files})


def by_buyer(keys: Mapping[Path, Key]) -> Copies:
    """A key without a buyer's name goes by that of its file."""
    named = {f: k.names.buyer or re.sub(r"(\.(v|part)\d+)+$", "", f.stem) for f, k in keys.items()}
    copies = newest((named[file], key) for file, key in keys.items())
    # Two copies under one name, from different folders, must not pass for the parts of one.
    if all(len({key.settings.part for key in parts}) == len(parts) for parts in copies.values()):
        return copies
    return newest((str(file), key) for file, key in keys.items())


def as_copies(keys: object) -> Copies:
    """From a folder, or from a key or its parts for each buyer."""
    if isinstance(keys, str | os.PathLike):
        return copies_in([keys])
    if not isinstance(keys, Mapping):
        raise DipError("The keys must be a folder, or a dict of keys by the buyer's name.")
    return newest((name, key) for name, each in keys.items() for key in parts_of(each))


def parts_of(keys: Key | Sequence[Key] | None) -> tuple[Key, ...]:
    return (keys,) if isinstance(keys, Key) else tuple(keys or ())


def file_name(key: Key, name: str) -> str:
    version = f".v{key.edition}" * (key.edition > 1)
    return f"{name}{version}{f'.part{key.settings.part + 1}' * (key.settings.parts > 1)}.key"


def save_all(copies: Copies, folder: Path) -> None:
    """All of them, or none."""
    paths = {folder / file_name(key, name): key for name, keys in copies.items() for key in keys}
    is_new, saved = not folder.exists(), []
    folder.mkdir(0o700, exist_ok=True)
    try:
        for path, key in paths.items():
            check_new(path, "buyer")
            key.save(path)
            saved.append(path)
    except BaseException:
        for path in saved:
            path.unlink()
        if is_new:
            folder.rmdir()
        raise
