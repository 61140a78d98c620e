"""A private page of marked rows, before and after."""

import base64
import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from markupsafe import Markup

from dip_hf.common.pages import macros, page
from dip_hf.common.types import Cell
from dip_hf.kinds.cells import is_file
from dip_hf.kinds.turns import fields, plain_turn
from dip_hf.marking.marked import Marked
from dip_hf.media import images

PREVIEW_ROWS, FEWEST_FOR_A_BUYER = 50, 5
PREVIEW_CHARACTERS = 400
PREVIEW_SIDE, MOST_TURNS, MOST_COLUMNS = 256, 6, 5
# A word of a script with spaces, or any other character.
_PIECE = re.compile(r"[^\W\u0e00-\u0eff\u2e80-\u9fff]+|.", re.DOTALL)


def _shown(cell: Cell, other: Cell, feature: Any) -> dict[str, Any]:
    if is_file(cell) and images.is_image(content := images.cell_bytes(cell)):
        stored = images.open_image(content, "An image")
        picture = images.to_rgb(images.upright(stored))
        picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        return {"png": base64.b64encode(images.save(picture, "PNG")).decode()}
    text, other_text = _as_text(cell, feature), _as_text(other, feature)
    differences = (at for at, (a, b) in enumerate(zip(text, other_text, strict=False)) if a != b)
    start = max(0, next(differences, 0) - PREVIEW_CHARACTERS // 3)
    words, others = (
        _PIECE.findall(t[start : start + 2 * PREVIEW_CHARACTERS]) for t in (text, other_text)
    )
    pieces, room = [(False, "…")] * bool(start), PREVIEW_CHARACTERS
    for kind, _, _, first, last in SequenceMatcher(None, others, words, False).get_opcodes():
        if room > 0 and last > first:
            piece = "".join(words[first:last])
            pieces.append((kind != "equal", piece[:room] + "…" * (len(piece) > room)))
            room -= len(piece)
    return {"pieces": pieces}


def _as_text(cell: Cell, feature: Any) -> str:
    """On one line, or one for each of the first turns, so that a row's height has a limit."""
    if (
        isinstance(cell, list)
        and cell
        and all(isinstance(t, dict) and fields(t)[0] in t for t in cell)
    ):
        turns = ((plain_turn(turn), _one_line(plain_turn(turn)["content"])) for turn in cell)
        return "\n".join(f"{turn['role']}: {text}" for turn, text in islice(turns, MOST_TURNS))
    is_named = hasattr(feature, "int2str") and isinstance(cell, int) and cell >= 0
    return _one_line(feature.int2str(cell) if is_named else str(cell))


def _one_line(text: str) -> str:
    return re.sub(r"\s*[\r\n]\s*", " ↵ ", re.sub(r"\s{9,}", " " * 8, text))


def rows_section(marked: Marked, most: int) -> str:
    sample, cells = marked.edits.sample, marked.edits.cells
    numbers = [*islice(cells, most), *marked.edits.withheld[:most].tolist()][:most]
    changed = (name for number in numbers for name in cells.get(number, ()))
    names = list(dict.fromkeys([*sample.kind.columns[-MOST_COLUMNS:], *changed]))
    examples = []
    for number, before in zip(numbers, sample.take(sample.places(numbers), names), strict=True):
        after = before | cells.get(number, {})
        sides = [
            [(name, _shown(side[name], other[name], sample.features.get(name))) for name in names]
            for side, other in ((before, after), (after, before))
        ]
        examples.append((number + 1, sides if number in cells else sides[:1]))
    return macros("release/preview.html").rows(examples)


def preview_section(marked: Marked, most: int = PREVIEW_ROWS, buyer: str = "") -> str:
    summary, total = (
        f"{buyer}: " * bool(buyer) + str(marked),
        marked.rows_changed + marked.rows_withheld,
    )
    rows = rows_section(marked, most)
    return macros("release/preview.html").preview(summary, rows, min(most, total), total)


def preview_page(copies: Mapping[str, Marked]) -> str:
    """Of each buyer's copy, under their name."""
    rows = max(FEWEST_FOR_A_BUYER, PREVIEW_ROWS // len(copies))
    sections = (preview_section(marked, rows, buyer) for buyer, marked in copies.items())
    return page("Marked rows", Markup().join(sections), private=True)
