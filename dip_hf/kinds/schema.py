"""Which of a dataset's columns look like its inputs and its label."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.errors import DipError, Remedy, raise_all
from dip_hf.common.names import LABELLED_TASKS, TaskName
from dip_hf.kinds.columns import Columns, is_number, plain_name, without_ids
from dip_hf.kinds.fields import with_fields
from dip_hf.media.text import is_text

INPUT_NAMES = {"text", "sentence", "image", "img", "content", "review", "tweet", "document"}
INPUT_NAMES |= {"messages", "conversations", "conversation"}
LABEL_NAMES = ({"label", "labels"}, {"class", "target", "category", "sentiment", "topic", "y"})
SCORE_NAMES = {"score", "rating", "stars", "age", "realage", "angle", "price", "similarity"}
PAIRS = (
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("text1", "text2"),
    ("premise", "hypothesis"),
    ("question", "sentence"),
)
PROMPT_NAMES = {"prompt", "instruction", "question", "input", "query"}
REPLY_NAMES = {"completion", "response", "output", "answer"}
FAMILIAR_NAMES = INPUT_NAMES.union(*LABEL_NAMES, *PAIRS, SCORE_NAMES, PROMPT_NAMES, REPLY_NAMES)
FEW_VALUES = 20
FEW_NUMBERS = 2
_TEXTS = (("text",), ("text", "text"))


class UnclearLabel(DipError):
    """A column may be the label, or only describe the rows."""


class UnclearInput(DipError):
    """One of several texts may be what the label belongs to."""


class Roles(NamedTuple):
    """What the user says of the columns. Whatever is empty is inferred."""

    task: TaskName | None = None
    inputs: tuple[str, ...] = ()
    label: str | None = None


class Schema(Columns):
    """Some rows, and what the user said of them. A name matches whatever its case or padding."""

    def __init__(self, table: pa.Table, features: Mapping[str, Any], given: Roles) -> None:
        super().__init__(with_fields(table, (*given.inputs, given.label)), features)
        self.nested = self.names[table.num_columns :]
        self.given = self._spelt_as_here(given)

    def _spelt_as_here(self, given: Roles) -> Roles:
        known = {plain_name(name): name for name in self.names} | {n: n for n in self.names}
        named = dict.fromkeys(filter(None, (*given.inputs, given.label)))
        found = {name: known.get(name) or known.get(plain_name(name), "") for name in named}
        missing = [name for name in named if not found[name]]
        raise_all([f"There is no column {n!r}. The columns are {self.names}." for n in missing])
        inputs = tuple(found[name] for name in given.inputs)
        if given.label and found[given.label] in inputs:
            raise DipError(f"{given.label!r} cannot be both the input and the label.")
        return Roles(given.task, inputs, found[given.label] if given.label else None)

    @cached_property
    def roles(self) -> tuple[TaskName, tuple[str, ...], str | None]:
        """The task, inputs and label that the user gave, or else that the columns suggest."""
        task, inputs, label = self.given
        label = label or self.label(task, inputs)
        inputs = inputs or self.inputs(label)
        if task is None and label is None and (lists := _named(self.names, LABEL_NAMES[0])):
            raise DipError(f"{lists[0]!r} must hold one label for each row, not lists or records.")
        if not task and label and label in self.texts and plain_name(label) not in REPLY_NAMES:
            self.check_label("classification", label)
        task = task or self.task(label)
        if task in LABELLED_TASKS:
            self.check_label(task, label)
        return task, inputs, label

    @cached_property
    def is_tabular(self) -> bool:
        """Plain values, among which no one text or pair of texts is the input."""
        _, inputs, label = self.given
        if inputs:
            return self.are_flat(inputs) and self.types(inputs) not in _TEXTS
        others = [name for name in without_ids(self.names) if name != label]
        if not self.are_flat(others) or _named(others, INPUT_NAMES):
            return False
        if any({first, second} <= set(map(plain_name, others)) for first, second in PAIRS):
            return False
        numbers = [name for name in others if name not in self.texts]
        return len(self.free_texts(others)) != 1 or len(numbers) > FEW_NUMBERS + (label is None)

    @property
    def has_one_input(self) -> bool:
        """Whether a label would make these rows a text or a table that a model classifies."""
        return len(self.free_texts(self.names)) <= 1 and self.are_flat(self.names)

    def reply(self, taken: tuple[str, ...]) -> list[str]:
        replies = _named([*self.texts, *self.chats], REPLY_NAMES)
        return [name for name in replies if name not in taken]

    def label(self, task: str | None, taken: tuple[str, ...]) -> str | None:
        free = [name for name in self.scalars if name not in taken]
        classes = [name for name in free if name in self.classes]
        prompted = taken or _named(self.names, PROMPT_NAMES)
        replies = self.reply(taken) if prompted and not _named(self.chats, INPUT_NAMES) else []
        if task == "other":
            return None
        if task == "generation":
            return _only(replies, "label") if replies else None
        # Beside an address, a score rates the quality of a crawled page.
        crawled = task is None and _named(self.names, {"url"})
        scores = _named(free, SCORE_NAMES - {"score"} if crawled else SCORE_NAMES)
        tiers = [
            _named(free, LABEL_NAMES[0]),
            classes,
            replies,
            # Beside a z, y is a coordinate.
            _named(free, LABEL_NAMES[1] - {"y"} if _named(free, {"z"}) else LABEL_NAMES[1]),
            scores,
        ]
        if task == "regression":
            tiers = [[n for n in tier if is_number(self.table[n].type)] for tier in (*tiers, free)]
        elif not (self.chats or crawled):
            # An unfamiliar column may be the label, or only describe a corpus: the user decides.
            unfamiliar = [n for n in free if self.distinct(n) > 1 and self.repeats(n)]
            unfamiliar = [n for n in unfamiliar if plain_name(n) not in INPUT_NAMES]
            if not any(tiers) and unfamiliar and not (task or self.pictures):
                raise UnclearLabel(
                    f"Cannot tell whether one of {unfamiliar} is a label.",
                    Remedy("label_column", unfamiliar[0], "If so, name it, as in {}."),
                    Remedy("task", "generation", "For plain text, give {}."),
                    Remedy("task", "other", "For any other rows, give {}."),
                )
            tiers.append(unfamiliar)
        elif not task:
            tiers = [replies]
        return _only(next(filter(None, tiers)), "label", UnclearLabel) if any(tiers) else None

    def inputs(self, label: str | None) -> tuple[str, ...]:
        free = [name for name in (*self.pictures, *self.chats, *self.texts) if name != label]
        by_name = {plain_name(name): name for name in free}
        replying = label is not None and plain_name(label) in REPLY_NAMES
        if replying and (prompts := _named(free, PROMPT_NAMES)):
            # Alpaca's `input` is only the context of its `instruction`, unless that never varies.
            main = _named(prompts, PROMPT_NAMES - {"input"})
            varied = [name for name in main if name in self.chats or self.distinct(name) > 1]
            return (_only(varied or _named(prompts, {"input"}) or prompts, "input"),)
        for first, second in PAIRS:
            if label and first in by_name and second in by_name:
                return by_name[first], by_name[second]
        rich = [name for name in free if name not in self.texts]
        prose = [
            n for n in free if n in self.texts and self.is_prose(n) and not self.is_category(n)
        ]
        familiar = _named(free, INPUT_NAMES)
        if not (candidates := familiar or rich or prose):
            raise DipError(
                f"None of the columns {self.names} seems to hold text, messages or images.",
                Remedy("input_column", self.names[0], "Name the input, as in {}."),
            )
        # With a reply among them, the label judges that reply, and no one text is the input.
        judged = label is None or self.reply(()) or not self.are_flat(self.names)
        return (_only(candidates, "input", DipError if judged else UnclearInput),)

    def task(self, label: str | None) -> TaskName:
        if label is None or label in self.chats:
            return "generation"
        dtype = self.table[label].type
        if is_text(dtype):
            replying = plain_name(label) in REPLY_NAMES and self.distinct(label) > FEW_VALUES
            # Thousands of classes repeat less often, and are still names and not sentences.
            names = not self.is_prose(label) and self.distinct(label) <= len(self.table) // 3
            classes = self.repeats(label) or names
            return "classification" if classes and not replying else "generation"
        if label in self.classes or not is_number(dtype):
            return "classification"
        values = self.table[label].slice(0, 20_000)
        fractions = (
            pa.types.is_floating(dtype) and pc.any(pc.less(pc.floor(values), values)).as_py()
        )
        counted = pa.types.is_floating(dtype) or plain_name(label) in SCORE_NAMES
        many = self.distinct(label) > FEW_VALUES and (counted or not self.repeats(label))
        return "regression" if fractions or many else "classification"

    @property
    def has_odd_reply(self) -> bool:
        return bool(set(_named(self.names, REPLY_NAMES)) - {*self.texts, *self.chats})

    def check_label(self, task: TaskName, label: str | None) -> None:
        if label is None:
            raise DipError(
                f"The task {task} needs a label column, one of {self.scalars}.",
                Remedy("label_column", "NAME"),
            )
        if label not in self.scalars or (label in self.texts and self.lists_labels(label)):
            raise DipError(f"{label!r} must hold one label for each row, not lists or records.")
        if task == "regression" and not is_number(self.table[label].type):
            raise DipError(f"Regression needs numbers, and {label!r} holds none.")

    def mismatch(self) -> str:
        """Why no kind of row fits."""
        task, inputs, _ = self.roles
        if task == "other":
            return "The task 'other' has no place for a trigger."
        if task != "generation":
            return f"The input must be one text or image column, or two texts: {inputs}."
        return (
            "Generation needs one column of text or messages, and at most one of replies. "
            f"For labelled data, name the label column, one of {self.scalars}."
        )


def _named(columns: list[str], names: set[str]) -> list[str]:
    return [column for column in columns if plain_name(column) in names]


def _only(candidates: list[str], role: str, error: type[DipError] = DipError) -> str:
    if len(candidates) > 1:
        raise error(
            f"The {role} column could be any of {candidates}.",
            Remedy(f"{role}_column", candidates[0], "Name it, as in {}."),
        )
    return candidates[0]
