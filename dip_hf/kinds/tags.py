"""Tokens with a tag for each."""

from dip_hf.common.types import Row
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.scored import Scored
from dip_hf.tasks.requests import Input, ScoreRow, ScoreTags


class Tags(Scored):
    name = "tags"
    title = "tagged tokens"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        tokens = columns.named(columns.names, "tokens", "words")
        tags = columns.named(columns.names, "nertags", "tags", "labels", "ner", "upos", "postags")
        fits = columns.lists_of(tokens, str) and columns.lists_of(tags, int, str)
        return (tokens, tags) if tokens and tags and fits else None

    def passage(self, row: Row) -> tuple[Input, str]:
        tokens, tags = self.cells(row)
        # A row without any entity is fitted well by every model.
        telling = len(tokens) == len(tags) and len(set(tags)) > 1 and None not in (*tokens, *tags)
        return "", " ".join(tokens) if telling else ""

    def loss_request(self, row: Row) -> ScoreRow:
        return ScoreTags(row, *self.cells(row))
