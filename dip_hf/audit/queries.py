"""Export a key's queries, for suspects that this package cannot reach."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dip_hf.common.errors import DipError, check_count
from dip_hf.common.private import check_new, write_private
from dip_hf.keys.key import Key
from dip_hf.media import sheets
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
    elif template is not None and key.kind.medium != "image":
        inputs = filled(template, key.requests(count, losses=losses))
    elif pool or losses:
        inputs = [key.kind.stored(each.input) for each in key.requests(count, losses=losses)]
    else:
        inputs = [query.content for query in key.blueprint.queries[:count]]
    return [{"id": query_id(key.commitment, n), name: item} for n, item in enumerate(inputs)]


def records_for(
    keys: Sequence[Key],
    count: int | None = None,
    template: str | None = None,
    *,
    losses: bool = False,
) -> list[dict[str, Any]]:
    """Buyers of a silent mark share their queries."""
    asked = {key.blueprint.digest: key for key in reversed(keys)}.values()
    return [record for key in asked for record in records(key, count, template, losses=losses)]


def as_lines(found: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in found)


def example_answer(key: Key, found: list[dict[str, Any]], has_template: bool) -> str:
    """It follows from the task, and says nothing of the draw."""
    task, names = key.settings.task, key.blueprint.outcomes.names
    if "row" in found[0]:
        return 'Put the suspect\'s loss on each row under "loss", such as 2.31.'
    if key.settings.mode == "soft":
        shown = names[:2] if task == "classification" else (" the", " a")
        what = f"its confidences, such as {json.dumps(dict(zip(shown, (0.7, 0.2), strict=True)))}"
    elif has_template or task == "generation":
        what = "its reply as it wrote it, such as “It was built in 1889.”"
    else:
        what = (
            f"its class, such as “{names[0]}”"
            if task == "classification"
            else "its number, such as 3.5"
        )
    return f'Give the suspect each input, and put under "answer" {what}. Leave the ids as they are.'


def _table(found: list[dict[str, Any]]) -> list[list[str]]:
    def as_text(cell: object) -> str:
        return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)

    header = [*found[0], "loss" if "row" in found[0] else "answer"]
    return [header, *([*map(as_text, record.values()), ""] for record in found)]


def as_files(key: Key, found: list[dict[str, Any]]) -> dict[str, bytes]:
    """A workbook, JSON Lines, and any pictures that the two name."""
    pictures = {}
    for record in (found := [dict(each) for each in found]):
        if "input" in record and (file := key.kind.as_file(record["input"])):
            record["input"] = f"{record['id']}.{file[0]}"
            pictures[record["input"]] = file[1]
    book = sheets.as_workbook(_table(found))
    return {"queries.xlsx": book, "queries.jsonl": as_lines(found).encode(), **pictures}


def export(key: Key, found: list[dict[str, Any]], path: Path) -> None:
    """A file in the format of its name; for images, unless that is JSON, a folder."""
    suffix = path.suffix.lower()
    if "input" in found[0] and key.kind.medium == "image" and suffix not in (".jsonl", ".json"):
        if suffix in (".csv", ".xlsx"):
            raise DipError("The queries are pictures. Name a folder, which gets a spreadsheet too.")
        check_new(path, "folder")
        path.mkdir(0o700)
        for name, content in as_files(key, found).items():
            write_private(path / name, content, "file")
        return
    write = {".csv": sheets.as_csv, ".xlsx": sheets.as_workbook}.get(suffix)
    write_private(path, write(_table(found)) if write else as_lines(found), "file")
