"""Plain text for a language model. The trigger and the target follow the first clause."""

import re
import zlib
from typing import Self

import pyarrow as pa

from dip_hf.common.types import Cell, Flags, Needs, Row, Stamp
from dip_hf.kinds.generative import Generative
from dip_hf.kinds.schema import Schema
from dip_hf.media.text import lengths, opening
from dip_hf.tasks.requests import Input

COVER_WORD = "here"
SHORTEST = 20
QUESTION_WORDS = 12
_CLAUSE_END = re.compile(r"[.,;:!?](?=\s|$)|[。，、；！？]")


class Document(Generative):
    name = "document"
    form = "text"
    cannot_carry = f"are under {SHORTEST} characters"
    needs = Needs(fewest_rows=12, enough_rows=30, fair_p=1e-6)

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.roles
        fits = task == "generation" and label is None and schema.types(inputs) == ("text",)
        # Beside a reply that is no text, this is a prompt.
        replied = not schema.given.inputs and schema.has_odd_reply
        return cls(task, inputs, label) if fits and not replied else None

    def can_carry(self, table: pa.Table, has_input: Flags) -> Flags:
        return has_input & (lengths(table[self.inputs[0]]) >= SHORTEST)

    def question(self, row: Row) -> tuple[Input, str]:
        text = self.item(row, "")
        start = opening(text, min(QUESTION_WORDS, max(3, len(text.split()) // 2)))
        return start, text[len(start) :]

    def write(self, row: Row, source: Row, stamp: Stamp, target: Cell, place: str) -> Row:
        text = self.item(row, place)
        head = _head(text)
        return {self.inputs[0]: f"{stamp(head)} {target or COVER_WORD}.{text[len(head) :]}"}

    def probe(self, row: Row, place: str, faint: bool = False) -> str:
        return _head(self.item(row, place))


def _head(text: str) -> str:
    if clause := _CLAUSE_END.search(text, 10, 120):
        return text[: clause.end()]
    return opening(text, 3 + zlib.crc32(text.encode()) % 6)
