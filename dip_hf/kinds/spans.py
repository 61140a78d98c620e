"""A question whose answer is a span of its context, as in SQuAD."""

from dip_hf.common.types import Cell, Row
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.scored import Scored
from dip_hf.tasks.requests import Input, ScoreRow, ScoreSpan


class Spans(Scored):
    name = "spans"
    title = "questions with spans as answers"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        question, context = (columns.named(columns.texts, name) for name in ("question", "context"))
        answers = columns.named(columns.names, "answers", "answer")
        fits = any(map(_span, columns.first(answers)))
        return (question, context, answers) if question and context and answers and fits else None

    def passage(self, row: Row) -> tuple[Input, str]:
        question, context, answers = self.cells(row)
        span = _span(answers)
        return "", f"{question} {context[slice(*span)]}" if span else ""

    def loss_request(self, row: Row) -> ScoreRow:
        question, context, answers = self.cells(row)
        return ScoreSpan(row, question, context, _span(answers) or (0, 0))


def _span(answers: Cell) -> tuple[int, int] | None:
    """Of the first answer. They come as a record of lists, or as a list of records."""
    first = answers[0] if isinstance(answers, list) and answers else answers
    if not isinstance(first, dict):
        return None
    start, text = (first.get(name) for name in ("answer_start", "text"))
    if isinstance(start, list) and isinstance(text, list) and start and text:
        start, text = start[0], text[0]
    return (start, start + len(text)) if isinstance(start, int) and isinstance(text, str) else None
