"""Export a key's queries, for suspects that this package cannot reach."""

import json
from pathlib import Path
from typing import Any

from dip_hf.common.errors import check_count
from dip_hf.common.private import check_new, write_private
from dip_hf.keys.key import Key
from dip_hf.suspects.prompted import filled
from dip_hf.suspects.recorded import query_id


def records(key: Key, count: int, template: str | None = None) -> list[dict[str, Any]]:
    """An id and an input for each query. An image is its file in base 64."""
    check_count("queries", count)
    inputs: list[Any] = [query.content for query in key.blueprint.queries[:count]]
    if template is not None:
        inputs = filled(template, key.requests(key.inputs(count)))
    return [{"id": query_id(key.commitment, n), "input": item} for n, item in enumerate(inputs)]


def as_lines(found: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in found)


def export(key: Key, found: list[dict[str, Any]], path: Path) -> None:
    """A JSON Lines file; for images, unless the name says otherwise, a folder that holds one."""
    files = [key.kind.as_file(record["input"]) for record in found]
    if all(files) and path.suffix not in (".jsonl", ".json"):
        check_new(path, "folder")
        path.mkdir(0o700)
        for record, (suffix, content) in zip(found, filter(None, files), strict=True):
            record["input"] = f"{record['id']}.{suffix}"
            (path / record["input"]).write_bytes(content)
        path /= "queries.jsonl"
    write_private(path, as_lines(found), "file")
