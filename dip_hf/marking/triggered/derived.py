"""Columns that quote or measure a row's text, such as Alpaca's `text` or a word count.

Left as they were, they would contradict a marked row, and so give it away.
"""

from collections.abc import Callable

import numpy as np

from dip_hf.common.types import Row
from dip_hf.data.rows import Rows
from dip_hf.kinds.columns import is_number
from dip_hf.media.text import is_text

SAMPLE = 100
AGREEING = 0.9
MEASURES: tuple[Callable[[str], int], ...] = (
    len,
    lambda text: len(text.split()),
    lambda text: len(text.encode()),
)


class Derived:
    def __init__(self, rows: Rows) -> None:
        self.kind = kind = rows.carrier
        self.quoting: list[str] = []
        self.measuring: list[tuple[str, int, Callable[[str], int]]] = []
        others = [field for field in rows.table.schema if field.name not in kind.columns]
        others = [field for field in others if is_text(field.type) or is_number(field.type)]
        if kind.medium != "text" or not others:
            return
        picked = np.flatnonzero(rows.can_carry)[:SAMPLE]
        if not len(picked):
            return
        sample = rows.take(picked, [*kind.content, *(field.name for field in others)])
        for field in others:
            for part in range(len(self.kind.texts(sample[0]))):
                pairs = [(row[field.name], self.kind.texts(row)[part]) for row in sample]
                if is_text(field.type):
                    if np.mean([text.strip() in (cell or "") for cell, text in pairs]) >= AGREEING:
                        self.quoting.append(field.name)
                    continue
                fitting = (m for m in MEASURES if all(cell == m(text) for cell, text in pairs))
                if len({cell for cell, _ in pairs}) > 1 and (measure := next(fitting, None)):
                    self.measuring.append((field.name, part, measure))

    @property
    def names(self) -> list[str]:
        return [*self.quoting, *(name for name, *_ in self.measuring)]

    def follow(self, before: Row, after: Row) -> Row:
        """The derived cells of a row whose text has changed."""
        if not self.names:
            return {}
        old, new = self.kind.texts(before), self.kind.texts(after)
        cells: Row = {name: measure(new[part]) for name, part, measure in self.measuring}
        for name in set(self.quoting):
            done, rest = "", before[name] or ""
            # The reply is looked for after the prompt, which may contain the same words.
            for was, now in zip(old, new, strict=True):
                head, found, tail = rest.partition(was.strip())
                done, rest = (done + head + now.strip(), tail) if found else (done, rest)
            cells[name] = before[name] and done + rest
        return cells
