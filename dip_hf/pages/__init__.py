"""HTML for the report and the preview. Everything that is filled in is escaped."""

import base64
import math
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from dip_hf import images
from dip_hf.report import Report
from dip_hf.stats import Fold

if TYPE_CHECKING:
    from dip_hf.marking.marker import Marked
    from dip_hf.marking.rows import Rows

PREVIEW_ROWS = 50
PREVIEW_CHARACTERS = 400
PREVIEW_SIDE = 256

_templates = Environment(
    loader=PackageLoader(__name__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
parts: Any = _templates.get_template("parts.html").module


def page(title: str, body: str, *, private: bool = False) -> str:
    return _templates.get_template("page.html").render(title=title, body=body, private=private)


def _chart(name: str, fold: Fold) -> dict[str, Any]:
    """The null distribution's tail on a log scale, in a box of 100 x 100."""
    possible = np.flatnonzero(fold.null)
    low, high = min(possible[0], fold.score), max(possible[-1], fold.score)
    depth = 2 * max(2, math.ceil(-math.log10(fold.tail[high]) / 2))

    def point(score: int) -> tuple[float, float]:
        across = 100 * (score - low) / max(1, high - low)
        return round(float(across), 2), round(-100 * math.log10(fold.tail[score]) / depth, 2)

    scores = np.union1d(np.linspace(low, high, 300).astype(int), [fold.score])
    return {
        "name": name,
        "p": fold.p_value,
        "curve": [point(score) for score in scores],
        "observed": point(fold.score),
        "ticks": [(0, "1"), (50, f"1e-{depth // 2}"), (100, f"1e-{depth}")],
    }


def report_section(report: Report) -> str:
    # With two classes the label fold has only one possible score.
    folds = [(n, fold) for n, fold in report.folds.items() if np.count_nonzero(fold.null) > 1]
    return parts.report(report, [_chart(*fold) for fold in reversed(folds)])


def report_page(report: Report) -> str:
    return page(f"Dataset audit: {report.verdict}", report_section(report))


def _shown(cell: Any, other: Any, feature: Any) -> dict[str, Any]:
    if isinstance(cell, dict):
        stored = images.open_image(images.cell_bytes(cell), "An image")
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


def _as_text(cell: Any, feature: Any) -> str:
    if isinstance(cell, list):
        return " \n".join(": ".join(str(part) for part in turn.values() if part) for turn in cell)
    return feature.int2str(cell) if hasattr(feature, "int2str") else str(cell)


def preview_section(rows: "Rows", marked: "Marked", most: int = PREVIEW_ROWS) -> str:
    numbers: Sequence[int] = list(marked.edits)[:most]
    changed = (name for number in numbers for name in marked.edits[number])
    names = list(filter(None, dict.fromkeys([*rows.columns.inputs, rows.columns.label, *changed])))
    examples = []
    for number, before in zip(numbers, rows.take(rows.places(numbers), names), strict=True):
        after = before | marked.edits[number]
        sides = [
            [(name, _shown(side[name], other[name], rows.features.get(name))) for name in names]
            for side, other in ((before, after), (after, before))
        ]
        examples.append((number + 1, sides))
    return parts.preview(str(marked), examples, marked.rows_changed)
