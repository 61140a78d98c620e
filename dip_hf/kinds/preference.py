"""A chosen and a rejected reply, or one reply that is labelled good or bad."""

from collections.abc import Sequence
from itertools import takewhile

import pyarrow as pa

from dip_hf.common.types import Cell, Row
from dip_hf.kinds.base import LONGEST_PASSAGE
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.scored import Scored
from dip_hf.kinds.turns import Message, plain_turn
from dip_hf.tasks.requests import Compare, Form, Input, ScoreRow


class Preference(Scored):
    """The inputs are the chosen reply, the rejected one, and the prompt if it stands apart."""

    name = "preference"
    title = "preferences"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        said = [*columns.texts, *columns.chats]
        # ShareGPT has each reply as one turn, after the conversation.
        turns = [name for name in columns.names if _is_turn(columns.table[name].type)]
        better = columns.named([*said, *turns], "chosen", "chosenresponse", "responsej")
        worse = columns.named([*said, *turns], "rejected", "rejectedresponse", "responsek")
        prompt = columns.named(said, "prompt", "question", "instruction", "input")
        if better in turns:
            prompt = columns.named(columns.chats, "conversations", "messages") or prompt
        return (better, worse, *filter(None, [prompt])) if better and worse else None

    def sides(self, row: Row) -> tuple[Input, str | None, str | None]:
        """The prompt, and the better and the worse reply."""
        better, worse, prompt, *_ = *self.cells(row), ""
        if isinstance(better, str) and isinstance(worse, str):
            shared = "" if prompt else "".join(_common_start(better, worse)).rpartition(" ")[0]
            return plain_prompt(prompt or shared), better[len(shared) :], worse[len(shared) :]
        ours, theirs = _turns_in(better), _turns_in(worse)
        turns = _common_start(ours, theirs)
        first, second = (_reply(chat[len(turns) :]) for chat in (ours, theirs))
        return turns or plain_prompt(prompt), first, second

    def passage(self, row: Row) -> tuple[Input, str]:
        prompt, better, worse = self.sides(row)
        return prompt, f"{(better or '')[: LONGEST_PASSAGE // 2]} {worse or ''}"

    def loss_request(self, row: Row) -> ScoreRow:
        prompt, *replies = self.sides(row)
        better, worse = (reply and reply[:LONGEST_PASSAGE] for reply in replies)
        # Texts that share their prompt are chats that were rendered already.
        form: Form = "chat" if isinstance(prompt, list) else "either" if self.inputs[2:] else "text"
        return Compare(row, prompt, better, worse, form)


class JudgedReply(Preference):
    """The inputs are the reply, whether it is good, and the prompt."""

    name = "judged reply"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        said = [*columns.texts, *columns.chats]
        reply, prompt = columns.named(said, "completion", "response"), columns.named(said, "prompt")
        label = columns.named(columns.scalars, "label")
        is_flag = label and pa.types.is_boolean(columns.table[label].type)
        return (reply, label, prompt) if reply and label and prompt and is_flag else None

    def sides(self, row: Row) -> tuple[Input, str | None, str | None]:
        reply, is_good, prompt = self.cells(row)
        text = reply if isinstance(reply, str) else _reply([*map(plain_turn, reply)])
        return plain_prompt(prompt), *((text, None) if is_good else (None, text))


def plain_prompt(prompt: Cell) -> Input:
    return prompt if isinstance(prompt, str) else [*map(plain_turn, prompt)] or ""


def _is_turn(dtype: pa.DataType) -> bool:
    return pa.types.is_struct(dtype) and not {"value", "content"}.isdisjoint(dtype.names)


def _turns_in(cell: Cell) -> list[Message]:
    listed = [cell] if isinstance(cell, dict) else cell if isinstance(cell, list) else []
    return [*map(plain_turn, listed)]


def _common_start(ours: Sequence[Cell], theirs: Sequence[Cell]) -> list[Cell]:
    pairs = zip(ours, theirs, strict=False)
    return [each for each, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def _reply(turns: Sequence[Message]) -> str | None:
    return next((turn["content"] for turn in turns if turn["role"] == "assistant"), None)
