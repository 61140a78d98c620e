"""Push a release that is already on disk."""

import tempfile
from pathlib import Path
from typing import Any

from dip_hf.common.errors import DipError
from dip_hf.data.folders import list_files
from dip_hf.data.loaded import Saved, write_parquet
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.release.hub import push
from dip_hf.release.matching import is_release_of


def push_release(path: Path, source: Source, key: Key, repo_id: str, **options: Any) -> str:
    # The original is one slip of the hand away, and publishing it would expose every mark.
    if not is_release_of(source, key):
        raise DipError(
            f"{path} does not hold this key's marked rows, or holds withheld ones. "
            "Push the output of `dip-hf mark`."
        )
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(source, Saved):
            # The Hub cannot load the layout of `save_to_disk`.
            path = Path(folder)
            options["splits"] = write_parquet(source.dataset, path)
        files = (
            {f.as_posix(): path / f for f in list_files(path)}
            if path.is_dir()
            else {path.name: path}
        )
        return push(files, key, repo_id, **options)
