"""Export a key's queries, for suspects that this package cannot reach."""

import base64
import json
from pathlib import Path
from typing import Any

from dip_hf import images
from dip_hf.key import Key
from dip_hf.private import check_new, write_private
from dip_hf.scoring import check_count
from dip_hf.suspects.prompted import check_template, fill
from dip_hf.suspects.recorded import query_id
from dip_hf.verification import question_of


def records(key: Key, count: int, template: str | None = None) -> list[dict[str, Any]]:
    """An id and an input for each query. An image is its file in base 64."""
    check_count("queries", count)
    inputs: list[Any] = [query.content for query in key.blueprint.queries[:count]]
    if template is not None:
        check_template(template, question := question_of(key))
        inputs = [fill(template, item, question) for item in inputs]
    return [{"id": query_id(key.commitment, n), "input": item} for n, item in enumerate(inputs)]


def as_lines(found: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in found)


def export(key: Key, found: list[dict[str, Any]], path: Path) -> None:
    """A JSON Lines file; for images, unless the name says otherwise, a folder that holds one."""
    if key.settings.layout == "image" and path.suffix not in (".jsonl", ".json"):
        check_new(path, "folder")
        path.mkdir(0o700)
        for record in found:
            content = base64.b64decode(record["input"])
            suffix = str(images.open_image(content, "A query", load=False).format).lower()
            record["input"] = f"{record['id']}.{suffix}"
            (path / record["input"]).write_bytes(content)
        path /= "queries.jsonl"
    write_private(path, as_lines(found), "file")
