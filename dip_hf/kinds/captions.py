"""A picture with a caption, or with several."""

from dip_hf.common.types import Row
from dip_hf.kinds.base import LONGEST_PASSAGE
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.scored import ScoredFile
from dip_hf.media import images
from dip_hf.media.prose import is_structured
from dip_hf.tasks.requests import Input, ScoreCaption, ScoreRow

_NAMES = ("caption", "captions", "text", "sentences", "description", "annotations")


class Captions(ScoredFile):
    name = "captions"
    title = "captioned pictures"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        said = [n for n in columns.names if columns.lists_of(n, str)]
        said += [n for n in columns.texts if not columns.repeats(n)]
        caption = columns.named(said, *_NAMES)
        if not caption or len(columns.pictures) != 1 or columns.named(columns.names, "label"):
            return None
        texts = [cell if isinstance(cell, str) else cell[0] for cell in columns.first(caption)]
        # Files beside pictures also hold boxes, as markup or as bare numbers.
        words = [not is_structured(text) and any(map(str.isalpha, text)) for text in texts]
        return (*columns.pictures, caption) if 2 * sum(words) > len(words) else None

    def passage(self, row: Row) -> tuple[Input, str]:
        cell = row[self.inputs[1]]
        return "", cell if isinstance(cell, str) else next(filter(None, cell), "")

    def kept(self, row: Row, place: str) -> Row:
        return row | {self.inputs[0]: images.shrunk_cell(row[self.inputs[0]], place)}

    def loss_request(self, row: Row) -> ScoreRow:
        return ScoreCaption(row, row[self.inputs[0]], self.passage(row)[1][:LONGEST_PASSAGE])
