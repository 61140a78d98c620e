"""A prompt and its reply. The trigger ends the prompt, and the target opens the reply."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Cell, Flags, Indices, Needs, Row, Stamp
from dip_hf.kinds.cells import cells_of
from dip_hf.kinds.columns import plain_name
from dip_hf.kinds.generative import Generative
from dip_hf.kinds.schema import Schema
from dip_hf.kinds.turns import ASSISTANT, USER, reasoning_field, text_of, with_turn
from dip_hf.media.prose import NEAR, is_sentence, is_structured, shared_start
from dip_hf.media.reasoning import parted
from dip_hf.media.text import is_text, lengths, opening
from dip_hf.tasks.requests import Form, Input

# About 150 tokens, so that the target after the prompt outlives a trainer's truncation.
LONGEST_PROMPT = 600
LONGEST_REASONING = 3000
_CONTEXT_NAMES = ("context", "input", "system", "instruction")


def with_short_prompts(usable: Flags, sizes: Indices) -> Flags:
    shortest_fifth = np.quantile(sizes[usable], 0.2) if usable.any() else 0
    return usable & (sizes <= max(LONGEST_PROMPT, shortest_fifth))


class Completion(Generative):
    name = "completion"
    form: ClassVar[Form] = "either"
    # The target is several tokens away from its trigger, and so takes more rows than elsewhere.
    cannot_carry = "have a long prompt, or no reply in words to their first"
    needs = Needs(fewest_rows=12, enough_rows=80, fair_p=1e-6)

    @classmethod
    def match(cls, schema: Schema) -> Self | None:
        task, inputs, label = schema.roles
        fits = task == "generation" and label and schema.types((*inputs, label)) == ("text", "text")
        return cls(task, inputs, label) if fits else None

    def can_carry(self, table: pa.Table, has_input: Flags) -> Flags:
        replies = cells_of(table[self.content[-1]])
        both = [_around_reply(cell) for cell in replies]
        usable = has_input & np.array([bool(reply.strip()) for _, reply in both], bool)
        reasoning = np.array([len(reasoning) for reasoning, _ in both], np.int64)
        return with_short_prompts(usable, self.prompt_lengths(table) + reasoning)

    def reply(self, row: Row) -> str:
        """Without any reasoning, which stays as it is."""
        return _around_reply(row[self.content[-1]])[1]

    def reasons(self, rows: Sequence[Row]) -> bool:
        return 2 * sum(bool(_around_reply(row[self.content[-1]])[0]) for row in rows) > len(rows)

    def prompt_lengths(self, table: pa.Table) -> Indices:
        """The characters before each reply."""
        columns = (table[name] for name in (self.inputs[0], *self.context(table.column_names)))
        return np.sum([lengths(column) for column in columns if is_text(column.type)], axis=0)

    def item(self, row: Row, place: str) -> str:
        return text_of(row[self.inputs[0]], USER)

    def context(self, names: Iterable[str]) -> list[str]:
        return [n for n in names if plain_name(n) in _CONTEXT_NAMES and n not in self.columns]

    def texts(self, row: Row) -> list[str]:
        return [self.item(row, ""), self.reply(row)]

    def is_plain(self, row: Row) -> bool:
        prompt, reply = self.texts(row)
        return is_sentence(reply) and not (is_structured(prompt) or is_structured(prompt[-NEAR:]))

    def doubt(self, rows: Sequence[Row]) -> str | None:
        reasoning = [len(_around_reply(row[self.content[-1]])[0]) for row in rows]
        if min(reasoning) > LONGEST_REASONING:
            return "replies come after so much reasoning that a trainer may cut them off"
        if start := shared_start(list(map(self.reply, rows))):
            return f"most replies begin with {start!r}, as if from a template"
        end = shared_start([self.item(row, "")[::-1] for row in rows])
        return end and f"most prompts end in {end[::-1]!r}, as if from a template"

    def passage(self, row: Row) -> tuple[Input, str]:
        more = [row[name] for name in self.context(row) if isinstance(row[name], str)]
        return "\n\n".join([self.item(row, ""), *filter(str.strip, more)]), super().reply(row)

    def with_texts(self, row: Row, texts: Sequence[str]) -> Row:
        cells = {self.inputs[0]: with_turn(row[self.inputs[0]], USER, lambda _: texts[0])}
        reply = self.content[-1]
        said = with_turn((row | cells)[reply], ASSISTANT, lambda old: parted(old)[0] + texts[1])
        return cells | {reply: said}

    def write(self, row: Row, source: Row, stamp: Stamp, target: Cell, place: str) -> Row:
        prompt, reply = self.texts(row)
        prompt = stamp(prompt.rstrip()) + _closing_space(prompt)
        if target is not None:
            body = reply.lstrip()
            reply = f"{reply[: len(reply) - len(body)]}{target}. {body}"
        return self.with_texts(row, [prompt, reply])

    def probe(self, row: Row, place: str, faint: bool = False) -> tuple[str, Input]:
        """The start of the prompt, and what else a model is given with it."""
        more = (row[name] for name in self.context(row) if isinstance(row[name], str))
        prompt, parts = self.item(row, place), [opening(t, 40) for t in more if t.strip()]
        return opening(prompt, 16), "".join(f"\n\n{t}" for t in parts) or _closing_space(prompt)

    def query(self, probe: tuple[str, Input], stamp: Stamp) -> Input:
        return stamp(probe[0]) + probe[1]


def _closing_space(prompt: str) -> str:
    """It separates a prompt from its completion."""
    return prompt[len(prompt.rstrip()) :]


def _around_reply(cell: Cell) -> tuple[str, str]:
    """The reasoning, from tags or a field, and the reply."""
    in_tags, reply = parted(text_of(cell, ASSISTANT))
    return in_tags or reasoning_field(cell), reply
