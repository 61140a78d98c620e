"""A recording with its transcript or its class."""

from dip_hf.common.types import Row
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.scored import ScoredFile
from dip_hf.tasks.requests import Input, ScoreRow, ScoreSound

_NAMES = ("transcription", "transcript", "sentence", "text", "label", "class", "category")


class Sounds(ScoredFile):
    name = "sounds"
    title = "recordings"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        said = columns.named(columns.scalars, *_NAMES) or next(iter(columns.classes), None)
        return (*columns.sounds, said) if said and len(columns.sounds) == 1 else None

    def passage(self, row: Row) -> tuple[Input, str]:
        return "", str(row[self.inputs[1]])

    def loss_request(self, row: Row) -> ScoreRow:
        sound, said = self.cells(row)
        return ScoreSound(row, sound["bytes"], said)
