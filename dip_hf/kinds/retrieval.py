"""A query and a passage that matches it."""

from dip_hf.common.types import Row
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.schema import REPLY_NAMES
from dip_hf.kinds.scored import Scored
from dip_hf.tasks.requests import Input, ScoreMatch, ScoreRow


class Retrieval(Scored):
    name = "retrieval"
    title = "retrieval pairs"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        query = columns.named(columns.texts, "query", "anchor", "question")
        passage = columns.named(columns.texts, "positive", "passage", "pos", "document")
        # With an answer or a label, the passage is only what the question is about.
        answered = columns.named(columns.names, "label", "labels", *REPLY_NAMES)
        return (query, passage) if query and passage and not answered else None

    def passage(self, row: Row) -> tuple[Input, str]:
        return "", " ".join(self.cells(row))

    def loss_request(self, row: Row) -> ScoreRow:
        return ScoreMatch(row, *self.cells(row))
