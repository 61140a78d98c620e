"""A text and its summary or translation."""

from collections.abc import Iterable

from dip_hf.common.types import Cell, Row
from dip_hf.kinds.base import LONGEST_PASSAGE
from dip_hf.kinds.columns import Columns, plain_name, without_ids
from dip_hf.kinds.schema import FAMILIAR_NAMES
from dip_hf.kinds.scored import Scored
from dip_hf.tasks.requests import Input, ScoreRow, ScoreText

_PAIRS = (
    (("text", "document", "article", "dialogue"), ("summary", "highlights", "abstract")),
    (("source", "src", "sourcetext", "inputtext"), ("target", "tgt", "targettext")),
)


class Rewriting(Scored):
    name = "rewriting"
    title = "summaries or translations"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        both = columns.named(columns.names, "translation")
        if both and (cells := columns.first(both)):
            return (both,) if all(len(_texts_in(cell)) == 2 for cell in cells) else None
        if columns.named(columns.names, "label", "labels"):
            return None
        texts = columns.free_texts(columns.names)
        found = (
            (columns.named(texts, *ours), columns.named(texts, *theirs)) for ours, theirs in _PAIRS
        )
        # Two texts alone, under names such as `en` and `de`.
        others = without_ids(columns.names)
        is_pair = len(others) == 2 and set(others) <= set(texts) and not _has_known_name(others)
        return next(((a, b) for a, b in found if a and b), others if is_pair else None)

    def passage(self, row: Row) -> tuple[Input, str]:
        cells = self.cells(row)
        texts: list[str] = list(cells) if len(cells) > 1 else _texts_in(cells[0])
        source, target, *_ = [*texts, "", ""]
        return source, target

    def loss_request(self, row: Row) -> ScoreRow:
        source, target = self.passage(row)
        either_way = not _has_known_name(self.inputs)
        return ScoreText(row, source, target[:LONGEST_PASSAGE], "either", either_way)


def _has_known_name(names: Iterable[str]) -> bool:
    known = FAMILIAR_NAMES.union(*(sources for sources, _ in _PAIRS))
    return not known.isdisjoint(map(plain_name, names))


def _texts_in(cell: Cell) -> list[str]:
    return (
        [text for text in cell.values() if isinstance(text, str)] if isinstance(cell, dict) else []
    )
