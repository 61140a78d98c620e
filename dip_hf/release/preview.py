"""A private page of marked rows, before and after."""

import base64
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

from markupsafe import Markup

from dip_hf.common.pages import macros, page
from dip_hf.common.types import Cell
from dip_hf.kinds.cells import is_file
from dip_hf.marking.marked import Marked
from dip_hf.media import images

PREVIEW_ROWS, FEWEST_FOR_A_BUYER = 50, 5
PREVIEW_CHARACTERS = 400
PREVIEW_SIDE = 256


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
        t[start : start + 2 * PREVIEW_CHARACTERS].split(" ") for t in (text, other_text)
    )
    pieces, room = [(False, "…")] * bool(start), PREVIEW_CHARACTERS
    for kind, _, _, first, last in SequenceMatcher(None, others, words, False).get_opcodes():
        if room > 0 and last > first:
            piece = " ".join(words[first:last])
            pieces.append((kind != "equal", piece[:room] + "…" * (len(piece) > room)))
            room -= len(piece)
    return {"pieces": pieces}


def _as_text(cell: Cell, feature: Any) -> str:
    if isinstance(cell, list) and all(isinstance(turn, dict) for turn in cell):
        return " \n".join(": ".join(str(part) for part in turn.values() if part) for turn in cell)
    return feature.int2str(cell) if hasattr(feature, "int2str") else str(cell)


def preview_section(marked: Marked, most: int = PREVIEW_ROWS, buyer: str = "") -> str:
    sample, cells = marked.edits.sample, marked.edits.cells
    every = [*cells, *marked.edits.withheld.tolist()]
    numbers = every[:most]
    changed = (name for number in numbers for name in cells.get(number, ()))
    names = list(dict.fromkeys([*sample.kind.columns, *changed]))
    examples = []
    for number, before in zip(numbers, sample.take(sample.places(numbers), names), strict=True):
        after = before | cells.get(number, {})
        sides = [
            [(name, _shown(side[name], other[name], sample.features.get(name))) for name in names]
            for side, other in ((before, after), (after, before))
        ]
        examples.append((number + 1, sides if number in cells else sides[:1]))
    return macros("release/preview.html").preview(
        f"{buyer}: " * bool(buyer) + str(marked), examples, len(every)
    )


def preview_page(copies: Mapping[str, Marked]) -> str:
    """Of each buyer's copy, under their name."""
    rows = max(FEWEST_FOR_A_BUYER, PREVIEW_ROWS // len(copies))
    sections = (preview_section(marked, rows, buyer) for buyer, marked in copies.items())
    return page("Marked rows", Markup().join(sections), private=True)
