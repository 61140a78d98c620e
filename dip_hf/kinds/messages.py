"""A chat: one column of messages, or a prompt and a completion that are both message lists."""

import json
from collections.abc import Iterable
from typing import Self

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Flags, Indices
from dip_hf.kinds.base import Content, cells_of
from dip_hf.kinds.completion import Completion
from dip_hf.kinds.schema import Schema
from dip_hf.kinds.turns import ASSISTANT, USER, Message, fields, text_of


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
        return np.array(list(map(_before_reply, cells_of(table[self.inputs[0]]))), np.int64)

    def identities(self, table: pa.Table) -> Iterable[bytes]:
        for chat in cells_of(table[self.inputs[0]]):
            exchange = [text_of(chat, USER), text_of(chat, ASSISTANT)]
            yield b"" if chat is None else json.dumps(exchange).encode()

    def as_turn(self, text: str, role: str = "user") -> list[Message]:
        return [{"role": role, "content": text}]

    def restored(self, content: Content) -> list[Message]:
        # A copy, because pipelines add their reply to the list that they are given.
        return json.loads(json.dumps(content))


def _before_reply(chat: list[Message] | None) -> int:
    length = 0
    for message in chat or ():
        role, content = fields(message)
        if message.get(role) in ASSISTANT:
            break
        length += len(str(message.get(content)))
    return length
