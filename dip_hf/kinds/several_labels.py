"""A text with a list of labels."""

from dip_hf.common.types import Row
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.schema import INPUT_NAMES
from dip_hf.kinds.scored import Scored
from dip_hf.tasks.requests import Input, ScoreLabels, ScoreRow


class SeveralLabels(Scored):
    name = "several labels"
    title = "texts with several labels"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        text = columns.named(columns.texts, *sorted(INPUT_NAMES))
        labels = columns.named(columns.names, "labels", "label")
        return (text, labels) if text and labels and columns.lists_of(labels, int, str) else None

    def passage(self, row: Row) -> tuple[Input, str]:
        return "", self.cells(row)[0]

    def loss_request(self, row: Row) -> ScoreRow:
        return ScoreLabels(row, *self.cells(row))
