"""Files that describe a folder's Parquet files: `_metadata`, and the log of a Delta table.

Copied as they are, they would name offsets, sizes and counts that no longer hold.
"""

import json
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dip_hf.common.errors import DipError
from dip_hf.data.formats.parquet import parquet_file

SUMMARY, LOG = "_metadata", "_delta_log"
Action = dict[str, Any]


def _actions(root: Path, log: Sequence[Path]) -> list[Action]:
    """From the newest checkpoint on, or else from the start."""
    checkpoints = [
        file for file in log if ".checkpoint." in file.name and file.suffix == ".parquet"
    ]
    newest, found = max((file.name[:20] for file in checkpoints), default=""), []
    for file in (each for each in checkpoints if each.name.startswith(newest)):
        with parquet_file(root / file) as table:
            rows = table.read().to_pylist(maps_as_pydicts="lossy")
            found += [{kind: body} for row in rows for kind, body in row.items() if body]
    for file in (each for each in log if each.suffix == ".json" and each.stem.isdigit()):
        lines = (root / file).read_bytes().splitlines() if file.stem > newest else []
        found += map(json.loads, filter(bytes.strip, lines))
    return found


class Indexes:
    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self.root, self.summaries = root, [file for file in files if file.name == SUMMARY]
        self.head: dict[str, Action] = {}
        self.live: dict[str, Action] = {}
        log = [file for file in files if LOG in file.parts]
        if any(file.parts[0] != LOG for file in log):
            raise DipError(f"{root} holds a Delta table in a folder of its own. Mark that folder.")
        try:
            self._replay(_actions(root, log))
        except ValueError, LookupError, TypeError, AttributeError:
            raise DipError(
                f"{root / LOG} is damaged, or uses deletion vectors or renamed columns. Write the "
                "table's rows as plain Parquet, and mark those."
            ) from None
        # Earlier versions of a table hold its rows unmarked.
        old = {f for f in files if log and f.suffix == ".parquet" and f.as_posix() not in self.live}
        self.files = sorted({*files} - {*log, *self.summaries, *old})

    def _replay(self, actions: Sequence[Action]) -> None:
        for kind, body in (pair for action in actions for pair in action.items()):
            if kind == "add":
                self.live[unquote(body["path"])] = body
            elif kind == "remove":
                self.live.pop(unquote(body["path"]), None)
            elif kind in ("protocol", "metaData"):
                self.head[kind] = {name: value for name, value in body.items() if value is not None}
        settings = self.head["metaData"].get("configuration", {}) if actions else {}
        is_mapped = settings.get("delta.columnMapping.mode", "none") != "none"
        if is_mapped or any(each.get("deletionVector") for each in self.live.values()):
            raise ValueError

    def write(self, destination: Path) -> None:
        for summary in self.summaries:
            self._write_summary(summary, destination)
        if self.head:
            self._write_log(destination)

    def _write_summary(self, summary: Path, destination: Path) -> None:
        with parquet_file(self.root / summary) as old:
            groups = map(old.metadata.row_group, range(old.num_row_groups))
            names = dict.fromkeys(group.column(0).file_path for group in groups)
        whole = None
        for name in (each for each in names if summary.parent / each in self.files):
            with parquet_file(destination / summary.parent / name) as file:
                (own := file.metadata).set_file_path(name)
            if whole is None:
                whole = own
            else:
                whole.append_row_groups(own)
        if whole is not None:
            with (destination / summary).open("wb") as file:
                whole.write_metadata_file(file)

    def _write_log(self, destination: Path) -> None:
        """One commit, without statistics: those are optional, and would be the unmarked rows'."""
        now = time.time_ns() // 10**6
        head = self.head | {"metaData": self.head["metaData"] | {"id": str(uuid.uuid4())}}
        actions = [{kind: body} for kind, body in head.items()]
        for name, old in self.live.items():
            kept = {"path": old["path"], "partitionValues": old["partitionValues"]}
            new = {"size": (destination / name).stat().st_size, "modificationTime": now}
            actions.append({"add": kept | new | {"dataChange": True}})
        (destination / LOG).mkdir(exist_ok=True)
        lines = "".join(json.dumps(each) + "\n" for each in actions)
        (destination / LOG / f"{0:020}.json").write_bytes(lines.encode())
