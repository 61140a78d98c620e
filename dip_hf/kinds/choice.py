"""A question with choices, of which one is right. A key can draw their order."""

import re
import string
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Cell, Row
from dip_hf.kinds.cells import plain, rows_in
from dip_hf.kinds.columns import ROWS_READ, Columns, plain_name
from dip_hf.kinds.scored import Scored
from dip_hf.tasks.requests import Input, ScoreRow, ScoreText

LETTERS = string.ascii_uppercase
# Such a choice means something else in another place.
_BY_PLACE = re.compile(
    r"(?i:\b(?:above|below|both|neither|none|all) of\b|\b(?:the above|former|latter|options?)\b)"
    r"|\b[A-E]\)?,? (?:and|or|&) \(?[A-E]\b"
)
_LAYOUTS = (
    ("{}. {}", "\n"),
    ("{}) {}", "\n"),
    ("({}) {}", "\n"),
    ("({}) {}", " "),
    ("{}. {}", " "),
)
_NESTED = {"stem", "choices"}
_WIDE = re.compile(r"(?:option|choice|ending|op)?[a-j]|(?:option|choice|ending)\d")


class Choice(Scored):
    """The inputs are the question, the answer, and one column of choices or one for each.

    In the files of ARC and its kin, the question is a record that also holds the choices.
    """

    name = "choice"
    title = "questions with choices"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        question = columns.named(columns.texts, "question", "ctx", "query", "prompt", "input")
        record = columns.named(columns.names, "question")
        nested = any(isinstance(c, dict) and {*c} >= _NESTED for c in columns.first(record))
        question = record if nested else question
        answer = columns.named(columns.scalars, "answer", "answerkey", "label", "gold", "target")
        listed = columns.named(
            set(columns.names) - {*columns.scalars}, "choices", "options", "endings"
        )
        wide = [name for name in columns.scalars if _WIDE.fullmatch(plain_name(name))]
        if not (question and answer and (nested or listed or len(wide) > 1)):
            return None
        inputs = (question, answer, *([] if nested else [listed] if listed else wide))
        kind = cls("other", inputs, None)
        rows = rows_in(columns.table.select(inputs).slice(0, ROWS_READ))
        # Answers that count from 1 never name the first choice, and must not be taken from 0.
        places = [kind.place(row) for row in rows]
        return inputs if 0 in places and 2 * places.count(None) < len(places) else None

    def _question(self, row: Row) -> Cell:
        cell = row[self.inputs[0]]
        return cell.get("stem") if isinstance(cell, dict) else cell

    def _listed(self, row: Row) -> Cell:
        """The choices as a list, a list of records, or a record of lists."""
        question, _, *cells = self.cells(row)
        if not cells:
            return question and question.get("choices")
        return cells if cells[1:] else cells[0]

    def choices(self, row: Row) -> list[Cell]:
        listed = self._listed(row)
        return _part(listed, "text") or (listed if isinstance(listed, list) else [])

    def _spellings(self, row: Row) -> list[list[Cell]]:
        """The ways in which an answer can name each place."""
        count, own = len(self.choices(row)), [_part(self._listed(row), "label")]
        numbers = list(range(count))
        ways = [*own, numbers, [*LETTERS[:count]], [*LETTERS[:count].lower()], [*map(str, numbers)]]
        return [way for way in ways if row[self.inputs[1]] in way]

    def place(self, row: Row) -> int | None:
        """Of the right choice. None also if an answer could be a place or the choice itself."""
        answer, choices, ways = row[self.inputs[1]], self.choices(row), self._spellings(row)
        places = {way.index(answer) for way in [*ways[:1], choices] if answer in way}
        return places.pop() if len(places) == 1 and len(choices) <= len(LETTERS) else None

    def passage(self, row: Row, layout: tuple[str, str] = _LAYOUTS[0]) -> tuple[Input, str]:
        if (place := self.place(row)) is None:
            return "", ""
        lines = map(layout[0].format, LETTERS, self.choices(row), strict=False)
        return self._question(row), layout[1].join([*lines, f"Answer: {LETTERS[place]}"])

    def loss_request(self, row: Row) -> ScoreRow:
        # A leading space keeps choices on the line of their question.
        others = [each[1].strip("\n") + self.passage(row, each)[1] for each in _LAYOUTS[1:]]
        return ScoreText(row, *self.passage(row), "either", other_layouts=others)

    def fingerprints(self, table: pa.Table) -> Iterable[bytes]:
        """Whatever the order of the choices."""
        for row in rows_in(table.select(self.inputs)):
            yield plain([self._question(row), sorted(map(plain, self.choices(row)))])

    def can_reorder(self, row: Row) -> bool:
        choices = self.choices(row)
        texts = [str(self._question(row)), *map(str, choices)]
        # A question that lists its own choices has them in the old order.
        listed = all(text in texts[0] for text in texts[1:])
        plain_choices = None not in choices and len(set(texts[1:])) == len(choices) > 1
        # Anything else that is said of a choice would stay in its old place.
        listed_cell = self._listed(row)
        records = [listed_cell] if isinstance(listed_cell, dict) else listed_cell or []
        bare = all({*each} <= {"label", "text"} for each in records if isinstance(each, dict))
        # Otherwise the new answer could be read as a place or as a choice.
        clear = not any(name in choices for way in self._spellings(row)[:1] for name in way)
        by_place = any(map(_BY_PLACE.search, texts[1:]))
        return plain_choices and bare and clear and not (listed or by_place)

    def reordered(self, row: Row, rng: np.random.Generator) -> Row:
        """New cells, in which the right choice has another place."""
        choices, place = self.choices(row), self.place(row)
        assert place is not None
        order = rng.permutation(len(choices)).tolist()
        while order.index(place) == place:
            rng.shuffle(order)
        question, answer, *names = self.inputs
        new = _with_texts(self._listed(row), [choices[at] for at in order])
        if not names:
            cells = {question: row[question] | {"choices": new}}
        else:
            cells = dict(zip(names, new if names[1:] else [new], strict=True))
        # An answer that repeats its choice stays as it is.
        ways = self._spellings(row)
        return cells | ({answer: ways[0][order.index(place)]} if ways else {})


def _part(listed: Cell, name: str) -> list[Cell]:
    """The texts or the labels of choices that are records."""
    if isinstance(listed, dict):
        return listed.get(name) or []
    records = listed if isinstance(listed, list) else []
    return [each[name] for each in records if isinstance(each, dict) and name in each]


def _with_texts(listed: Cell, texts: list[Cell]) -> Cell:
    if isinstance(listed, dict):
        return listed | {"text": texts}
    if not _part(listed, "text"):
        return texts
    return [each | {"text": text} for each, text in zip(listed, texts, strict=True)]
