"""A chat: one column of messages, or a prompt and a completion that are both message lists."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Self

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Flags, Indices, Row, Stamp
from dip_hf.kinds.base import Content
from dip_hf.kinds.cells import cells_of, rows_in
from dip_hf.kinds.completion import Completion, with_short_prompts
from dip_hf.kinds.schema import Schema
from dip_hf.kinds.turns import (
    ASSISTANT,
    REASONING_FIELDS,
    USER,
    Message,
    fields,
    plain_turn,
    text_of,
)
from dip_hf.media.text import loosely, opening
from dip_hf.tasks.requests import Input, as_text

HARMLESS_FIELDS = {"name", "weight", *REASONING_FIELDS}


class Messages(Completion):
    name = "messages"
    form = "chat"
    lacks_input = "have no first user turn in plain text"

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.roles
        chats = schema.types(inputs) == ("chat",) and label in (None, *schema.chats)
        return cls(task, inputs, label) if task == "generation" and chats else None

    def has_input(self, table: pa.Table) -> Flags:
        chats = cells_of(table[self.inputs[0]])
        return np.array([bool(text_of(chat, USER)) for chat in chats], bool)

    def can_carry(self, table: pa.Table, has_input: Flags) -> Flags:
        """The first reply must be one to a user, and no greeting."""
        prompts = map(_before_reply, cells_of(table[self.inputs[0]]))
        asked = [any(turn.get(fields(turn)[0]) in USER for turn in each) for each in prompts]
        return super().can_carry(table, has_input & asked)

    def doubt(self, rows: Sequence[Row]) -> str | None:
        turns = (turn for row in rows for name in self.content for turn in row[name] or ())
        more = {n for turn in turns for n, value in turn.items() if value and n not in fields(turn)}
        if more := more - HARMLESS_FIELDS:
            return f"turns also hold {sorted(more)[0]!r}, which may not agree with a changed reply"
        return super().doubt(rows)

    def context(self, names: Iterable[str]) -> list[str]:
        return []

    def probe(self, row: Row, place: str, faint: bool = False) -> tuple[str, Input]:
        before = takewhile(lambda t: t["role"] != "user", map(plain_turn, row[self.inputs[0]]))
        return opening(self.item(row, place), 16), [turn for turn in before if turn["content"]]

    def query(self, probe: tuple[str, Input], stamp: Stamp) -> list[Message]:
        return [*probe[1], *self.as_turn(stamp(probe[0]))]

    def prompt_lengths(self, table: pa.Table) -> Indices:
        prompts = map(_before_reply, cells_of(table[self.inputs[0]]))
        sizes = (sum(len(str(turn.get(fields(turn)[1]))) for turn in each) for each in prompts)
        return np.fromiter(sizes, np.int64)

    def identities(self, table: pa.Table) -> Iterable[bytes]:
        chats = cells_of(table[self.inputs[0]])
        said = [f"{text_of(chat, USER)}\0{text_of(chat, ASSISTANT)}" for chat in chats]
        return loosely(pa.chunked_array([said], pa.large_string()))

    def exact_identities(self, table: pa.Table) -> Iterable[bytes]:
        for chat in cells_of(table[self.inputs[0]]):
            exchange = [text_of(chat, USER), text_of(chat, ASSISTANT)]
            yield b"" if chat is None else json.dumps(exchange).encode()

    def can_pool(self, table: pa.Table) -> Flags:
        passages = map(self.passage, rows_in(table.select(self.columns)))
        sizes = np.fromiter((len(as_text(p)) if text else -1 for p, text in passages), np.int64)
        return with_short_prompts(sizes >= 0, sizes)

    def passage(self, row: Row) -> tuple[Input, str]:
        """The first reply in words to a user, and all that was said before it."""
        turns = (plain_turn(turn) for name in self.columns for turn in row[name] or ())
        said: list[Message] = []
        for turn in (turn for turn in turns if turn["content"].strip()):
            if turn["role"] == "assistant" and any(each["role"] == "user" for each in said):
                return said, turn["content"]
            said.append(turn)
        return said, ""

    def continued(self, prompt: list[Message], start: str) -> list[Message]:
        return [*prompt, *self.as_turn(start, "assistant")]

    def as_turn(self, text: str, role: str = "user") -> list[Message]:
        return [{"role": role, "content": text}]

    def restored(self, content: Content) -> list[Message]:
        # A copy, because pipelines add their reply to the list that they are given.
        return json.loads(json.dumps(content))


def _before_reply(chat: list[Message] | None) -> Iterator[Message]:
    return takewhile(lambda turn: turn.get(fields(turn)[0]) not in ASSISTANT, chat or ())
