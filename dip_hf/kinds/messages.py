"""A chat: one column of messages, or a prompt and a completion that are both message lists."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Self

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Flags, Indices, Row
from dip_hf.kinds.base import Content
from dip_hf.kinds.cells import cells_of
from dip_hf.kinds.completion import Completion, with_short_prompts
from dip_hf.kinds.schema import Schema
from dip_hf.kinds.turns import ASSISTANT, USER, Message, fields, text_of
from dip_hf.tasks.requests import Input, as_text


class Messages(Completion):
    name = "messages"
    form = "chat"

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.roles
        chats = schema.types(inputs) == ("chat",) and label in (None, *schema.chats)
        return cls(task, inputs, label) if task == "generation" and chats else None

    def has_input(self, table: pa.Table) -> Flags:
        chats = cells_of(table[self.inputs[0]])
        return np.array([bool(text_of(chat, USER)) for chat in chats], bool)

    def prompt_lengths(self, table: pa.Table) -> Indices:
        prompts = map(_before_reply, cells_of(table[self.inputs[0]]))
        sizes = (sum(len(str(turn.get(fields(turn)[1]))) for turn in each) for each in prompts)
        return np.fromiter(sizes, np.int64)

    def identities(self, table: pa.Table) -> Iterable[bytes]:
        for chat in cells_of(table[self.inputs[0]]):
            exchange = [text_of(chat, USER), text_of(chat, ASSISTANT)]
            yield b"" if chat is None else json.dumps(exchange).encode()

    def can_pool(self, table: pa.Table) -> Flags:
        rows = zip(*(cells_of(table[name]) for name in self.columns), strict=True)
        passages = (self.passage(dict(zip(self.columns, row, strict=True))) for row in rows)
        sizes = np.fromiter((len(as_text(p)) if text else -1 for p, text in passages), np.int64)
        return with_short_prompts(sizes >= 0, sizes)

    def passage(self, row: Row) -> tuple[Input, str]:
        """The first reply in words to a user, and all that was said before it."""
        turns = (_plain_turn(turn) for name in self.columns for turn in row[name] or ())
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


def _plain_turn(turn: Message) -> Message:
    """With OpenAI's names, and only its text."""
    role, content = (turn.get(name) for name in fields(turn))
    if isinstance(content, list):
        content = "\n".join(
            str(part.get("text") or "") for part in content if isinstance(part, dict)
        )
    role = "user" if role in USER else "assistant" if role in ASSISTANT else str(role)
    return {"role": role, "content": content if isinstance(content, str) else ""}
