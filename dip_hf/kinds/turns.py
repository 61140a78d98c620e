"""Find and edit the turns of a conversation. A plain text counts as one turn of any role."""

from typing import Any

import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Cell, Stamp
from dip_hf.kinds.cells import cells_of

Message = dict[str, Any]
USER = ("user", "human")
ASSISTANT = ("assistant", "gpt")
REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")


def fields(message: Message) -> tuple[str, str]:
    """The names of the role and the text: OpenAI's, or ShareGPT's."""
    return ("from", "value") if "from" in message else ("role", "content")


def first_turn(messages: list[Message] | None, *roles: str) -> int | None:
    """The first turn of one of `roles`, if its content is text."""
    for index, message in enumerate(messages or ()):
        role, content = fields(message)
        if message.get(role) in roles:
            text = message.get(content)
            return index if isinstance(text, str) and text.strip() else None
    return None


def text_of(cell: str | list[Message] | None, roles: tuple[str, ...]) -> str:
    if isinstance(cell, str):
        return cell
    turn = first_turn(cell, *roles)
    return "" if cell is None or turn is None else cell[turn][fields(cell[turn])[1]]


def reasoning_field(cell: str | list[Message] | None) -> str:
    """That of the first reply."""
    if not isinstance(cell, list) or (turn := first_turn(cell, *ASSISTANT)) is None:
        return ""
    return "".join(t for name in REASONING_FIELDS if isinstance(t := cell[turn].get(name), str))


def with_turn(cell: Cell, roles: tuple[str, ...], change: Stamp) -> Cell:
    if isinstance(cell, str):
        return change(cell)
    turn = first_turn(cell, *roles)
    if turn is None:
        raise DipError(f"A conversation has no {roles[0]} turn with text.")
    edited = cell[turn] | {fields(cell[turn])[1]: change(text_of(cell, roles))}
    return [*cell[:turn], edited, *cell[turn + 1 :]]


def is_messages(column: pa.ChunkedArray) -> bool:
    if not (pa.types.is_nested(column.type) or isinstance(column.type, pa.JsonType)):
        return False
    chats = [chat for chat in cells_of(column[:200]) if chat]
    turns = [turn for chat in chats for turn in (chat if isinstance(chat, list) else [{}])]
    spoken = (isinstance(turn, dict) and fields(turn)[0] in turn for turn in turns)
    return all(spoken) and any(fields(turn)[1] in turn for turn in turns)


def plain_turn(turn: Message) -> Message:
    """With OpenAI's names, and only its text."""
    role, content = (turn.get(name) for name in fields(turn))
    if isinstance(content, list):
        content = "\n".join(
            str(part.get("text") or "") for part in content if isinstance(part, dict)
        )
    role = "user" if role in USER else "assistant" if role in ASSISTANT else str(role)
    return {"role": role, "content": content if isinstance(content, str) else ""}
