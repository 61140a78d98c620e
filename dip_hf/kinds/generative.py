"""What the kinds that a language model trains on have in common."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Indices, Row
from dip_hf.kinds.base import LONGEST_PASSAGE, Carrier
from dip_hf.kinds.turns import ASSISTANT, text_of
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.tasks.generation import Generation
from dip_hf.tasks.requests import (
    Form,
    Generate,
    Input,
    NextToken,
    Request,
    ScoreRow,
    ScoreText,
    followed_by,
)

# A rare given name and the surname after it, or one word of a script that takes many tokens.
NAME_TOKENS = 10


class Generative(Carrier):
    form: ClassVar[Form]
    access = "its losses, its next words, or the replies of a retrieval system"

    @property
    def content(self) -> tuple[str, ...]:
        return self.columns

    @property
    def has_reply(self) -> bool:
        return self.form != "text"

    def reply(self, row: Row) -> str:
        return text_of(row[self.content[-1]], ASSISTANT) if self.has_reply else ""

    def with_texts(self, row: Row, texts: Sequence[str]) -> Row:
        """The cells in which these stand for the row's `texts`."""
        return {self.inputs[0]: texts[0]}

    def passage(self, row: Row) -> tuple[Input, str]:
        """What a model is given of a row, and the text that it then learns to write."""
        return "", self.item(row, "")

    def question(self, row: Row) -> tuple[Input, str]:
        """What should retrieve a row, and the rest of it."""
        return self.passage(row)

    def continued(self, prompt: Input, start: str) -> Input:
        """The prompt of a passage with the start of its text, for a model to go on from."""
        return followed_by(prompt, start)

    def loss_request(self, row: Row) -> ScoreRow:
        prompt, text = self.passage(row)
        return ScoreText(row, prompt, text[:LONGEST_PASSAGE], self.form)

    def as_turn(self, text: str, role: str = "user") -> Input:
        """A text in the form of this kind's prompts and replies."""
        return text

    def groups(self, table: pa.Table, task: Task) -> Indices:
        return np.full(len(table), NO_GROUP)

    def read_targets(self, table: pa.Table, task: Task, written: Indices) -> Indices:
        rows = table.select(self.content).to_pylist()
        assert isinstance(task, Generation)
        said = (" ".join(task.words(f"{self.item(row, '')} {self.reply(row)}")) for row in rows)
        words = (task.outcomes.names[target] for target in written)
        kept = [f" {word} " in f" {text} " for word, text in zip(words, said, strict=True)]
        return np.where(kept, written, NO_GROUP)

    def request(self, query: Input, task: Task) -> Request:
        if task.mode == "soft":
            return NextToken(query, self.form)
        if task.own_words and (self.has_reply or not str(query).isascii()):
            return Generate(query, self.form, NAME_TOKENS)
        return Generate(query, self.form)
