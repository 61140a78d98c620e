"""Export a key's queries, for suspects that this package cannot reach."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dip_hf.common.errors import check_count
from dip_hf.common.private import check_new, write_private
from dip_hf.keys.key import Key
from dip_hf.suspects.prompted import filled
from dip_hf.suspects.recorded import query_id


def records(
    key: Key, count: int | None = None, template: str | None = None, *, losses: bool = False
) -> list[dict[str, Any]]:
    """An id and an input for each query, or a row for each loss. A file is in base 64."""
    check_count("queries", 1 if count is None else count)
    name, pool, count = "input", key.blueprint.pool, count or key.usual_queries
    inputs: Sequence[object]
    if pool and (losses or key.settings.task == "other"):
        others = (row.cells | row.other_cells for row in pool.rows if row.other_cells)
        name, inputs = "row", [*(row.cells for row in pool.rows), *others][:count]
    elif template is not None:
        inputs = filled(template, key.requests(count, losses=losses))
    elif pool or losses:
        inputs = [key.kind.stored(each.input) for each in key.requests(count, losses=losses)]
    else:
        inputs = [query.content for query in key.blueprint.queries[:count]]
    return [{"id": query_id(key.commitment, n), name: item} for n, item in enumerate(inputs)]


def as_lines(found: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in found)


def export(key: Key, found: list[dict[str, Any]], path: Path) -> None:
    """A JSON Lines file; for images, unless the name says otherwise, a folder that holds one."""
    files = [key.kind.as_file(each["input"]) if "input" in each else None for each in found]
    if all(files) and path.suffix not in (".jsonl", ".json"):
        check_new(path, "folder")
        path.mkdir(0o700)
        for record, (suffix, content) in zip(found, filter(None, files), strict=True):
            record["input"] = f"{record['id']}.{suffix}"
            (path / record["input"]).write_bytes(content)
        path /= "queries.jsonl"
    write_private(path, as_lines(found), "file")
