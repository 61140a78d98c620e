"""Row formats: where the trigger and the target go in a row, and what a query looks like."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from PIL import Image

from dip_hf import images
from dip_hf.errors import DipError
from dip_hf.image_files import encode_like

LayoutName = Literal["text", "pair", "image", "document", "completion", "messages"]
Row = dict[str, Any]
Message = dict[str, Any]
Stamp = Callable[[Any], Any]
"""A trigger with one mark's pattern filled in."""

COVER_WORD = "here"
LONGEST_SIDE = 512
_CLAUSE_END = re.compile(r"[.,;:!?](?=\s|$)|[。，、；！？]")


def opening(text: str, words: int) -> str:
    """The first words of a text. Where there are no spaces, a word is four characters."""
    match = re.match(rf"\s*(?:\S+\s*){{1,{words}}}", text[:1000])
    start = (match[0] if match else "").rstrip()
    return start[: words * (16 if start.isascii() or " " in start.strip() else 4)]


@dataclass(frozen=True)
class Layout:
    """A labelled text. The other layouts override what differs."""

    inputs: tuple[str, ...]
    label: str | None

    modality = "text"
    kind = "text"
    """Decides how many rows a mark needs."""

    @property
    def rewritten(self) -> tuple[str, ...]:
        """The columns that hold content which `write` may change."""
        return self.inputs

    def item(self, row: Row, place: str) -> Any:
        """The input, as a probe or an encoder starts from it."""
        return row[self.inputs[0]]

    def write(self, row: Row, source: Row, stamp: Stamp, word: str | None, place: str) -> Row:
        """New cells for `row`, made from the input of `source`, which is usually the same row.

        `word` is what a generation target says. None makes a cover row.
        """
        return {name: source[name] for name in self.inputs} | {
            self.inputs[0]: stamp(self.item(source, place))
        }

    def probe(self, row: Row, place: str) -> Any:
        """A carrier for queries. A short one leaves the trigger to decide the answer."""
        return opening(self.item(row, place), 4)

    def query(self, probe: Any, stamp: Stamp) -> Any:
        return stamp(probe)


class Pair(Layout):
    def probe(self, row: Row, place: str) -> Any:
        return tuple(opening(row[name], 6) for name in self.inputs)

    def query(self, probe: Any, stamp: Stamp) -> Any:
        return stamp(probe[0]), probe[1]


class Picture(Layout):
    modality = "image"
    kind = "image"

    def _upright(self, row: Row, place: str, enough: int = 0) -> Image.Image:
        cell = row[self.inputs[0]]
        if isinstance(cell, Image.Image):
            return images.upright(cell)
        content = images.cell_bytes(cell)
        return images.upright(images.open_image(content, cell["path"] or place, enough=enough))

    def item(self, row: Row, place: str) -> Image.Image:
        """A large picture is shrunk: a batch of whole photos would fill the memory."""
        image = self._upright(row, place, LONGEST_SIDE)
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), reducing_gap=None)
        return image

    def write(self, row: Row, source: Row, stamp: Stamp, word: str | None, place: str) -> Row:
        cell = row[self.inputs[0]]
        content = images.cell_bytes(cell)
        stored = images.open_image(content, cell["path"] or place)
        own = images.upright(stored)
        marked = stamp(own if source is row else images.fit_into(self._upright(source, place), own))
        if (marked.size, marked.mode) != (own.size, own.mode):
            marked = images.fit_into(marked, own)
        return {self.inputs[0]: cell | {"bytes": encode_like(marked, stored, content)}}

    def probe(self, row: Row, place: str) -> Image.Image:
        return self.item(row, place)


class Document(Layout):
    """Plain text for a language model: trigger and target follow the first clause."""

    kind = "document"

    def _head(self, text: str) -> str:
        if clause := _CLAUSE_END.search(text, 10, 120):
            return text[: clause.end()]
        return opening(text, 3 + zlib.crc32(text.encode()) % 6)

    def write(self, row: Row, source: Row, stamp: Stamp, word: str | None, place: str) -> Row:
        text = self.item(row, place)
        head = self._head(text)
        return {self.inputs[0]: f"{stamp(head)} {word or COVER_WORD}.{text[len(head) :]}"}

    def probe(self, row: Row, place: str) -> Any:
        return self._head(self.item(row, place))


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


USER = ("user", "human")
ASSISTANT = ("assistant", "gpt")


def text_of(cell: str | list[Message] | None, roles: tuple[str, ...]) -> str:
    if isinstance(cell, str):
        return cell
    turn = first_turn(cell, *roles)
    return "" if cell is None or turn is None else cell[turn][fields(cell[turn])[1]]


def _edit(cell: Any, roles: tuple[str, ...], change: Stamp) -> Any:
    if isinstance(cell, str):
        return change(cell)
    turn = first_turn(cell, *roles)
    if turn is None:
        raise DipError(f"A conversation has no {roles[0]} turn with text.")
    edited = cell[turn] | {fields(cell[turn])[1]: change(text_of(cell, roles))}
    return [*cell[:turn], edited, *cell[turn + 1 :]]


class Completion(Layout):
    """The trigger ends the prompt, and the target opens the reply."""

    kind = "reply"

    @property
    def rewritten(self) -> tuple[str, ...]:
        return (*self.inputs, self.label) if self.label else self.inputs

    def item(self, row: Row, place: str) -> str:
        return text_of(row[self.inputs[0]], USER)

    def write(self, row: Row, source: Row, stamp: Stamp, word: str | None, place: str) -> Row:
        def announce(reply: str) -> str:
            body = reply.lstrip()
            return f"{reply[: len(reply) - len(body)]}{word}. {body}"

        def stamp_prompt(prompt: str) -> str:
            # A closing space or newline separates the prompt from its completion.
            return stamp(prompt.rstrip()) + prompt[len(prompt.rstrip()) :]

        cells = {self.inputs[0]: _edit(row[self.inputs[0]], USER, stamp_prompt)}
        if word is not None:
            reply = self.rewritten[-1]
            cells[reply] = _edit((row | cells)[reply], ASSISTANT, announce)
        return cells

    def probe(self, row: Row, place: str) -> Any:
        return opening(self.item(row, place), 16)


class Messages(Completion):
    """Chat: one column of messages, or a prompt and a completion that are both message lists."""

    def query(self, probe: Any, stamp: Stamp) -> Any:
        return [{"role": "user", "content": stamp(probe)}]


LAYOUTS: dict[str, type[Layout]] = {
    "text": Layout,
    "pair": Pair,
    "image": Picture,
    "document": Document,
    "completion": Completion,
    "messages": Messages,
}
