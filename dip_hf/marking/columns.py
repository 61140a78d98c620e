"""Infer the task, the row format and the columns from a dataset's features."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Features, Image

from dip_hf.errors import DipError, raise_all
from dip_hf.layouts import LAYOUTS, Layout, LayoutName
from dip_hf.tasks.base import TaskName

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


@dataclass(frozen=True)
class Columns:
    task: TaskName
    layout_name: LayoutName
    inputs: tuple[str, ...]
    label: str | None

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.layout_name](self.inputs, self.label)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def features_of(schema: pa.Schema) -> Features:
    """Only `datasets` writes feature metadata, so images are also known by their shape."""
    features = Features()
    for field in schema:
        try:
            features |= Features.from_arrow_schema(pa.schema([field], schema.metadata))
        except (ValueError, TypeError):
            # A type that `datasets` lacks, such as a map, is carried along unread.
            features[field.name] = None
        parts = {part.name for part in field.type} if pa.types.is_struct(field.type) else None
        if parts == {"bytes", "path"} and isinstance(features[field.name], dict):
            features[field.name] = Image()
    return features


def _is_messages(column: pa.ChunkedArray) -> bool:
    if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
        return False
    if not pa.types.is_struct(column.type.value_type):
        return False
    names = {field.name for field in column.type.value_type}
    return {"role", "content"} <= names or {"from", "value"} <= names


class _Inference:
    def __init__(self, table: pa.Table, features: Features) -> None:
        self.table, self.features = table, features
        self.names = table.column_names
        self.texts = [name for name in self.names if is_text(table[name].type)]
        self.pictures = [name for name in self.names if isinstance(features[name], Image)]
        self.chats = [name for name in self.names if _is_messages(table[name])]
        self.scalars = [
            name
            for name, kind in zip(self.names, table.schema.types, strict=True)
            if is_text(kind) or is_number(kind) or pa.types.is_boolean(kind)
        ]

    def distinct(self, name: str) -> int:
        return pc.count_distinct(self.table[name].slice(0, 20_000)).as_py()

    def repeats(self, name: str) -> bool:
        """Whether a column holds classes, as opposed to free text or ids."""
        return self.distinct(name) <= max(2, min(len(self.table), 20_000) // 10)

    def is_prose(self, name: str) -> bool:
        cells = self.table[name].slice(0, 200).drop_null().to_pylist()
        return any(" " in cell.strip() or not cell.isascii() for cell in cells)

    def reply(self, taken: tuple[str, ...]) -> list[str]:
        replies = _named([*self.texts, *self.chats], REPLY_NAMES)
        return [name for name in replies if name not in taken]

    def label(self, task: str | None, taken: tuple[str, ...]) -> str | None:
        free = [name for name in self.scalars if name not in taken]
        classes = [name for name in free if isinstance(self.features[name], ClassLabel)]
        prompted = taken or _named(self.names, PROMPT_NAMES)
        replies = self.reply(taken) if prompted and not _named(self.chats, INPUT_NAMES) else []
        if task == "generation":
            return _only(replies, "label") if replies else None
        scores = _named(free, SCORE_NAMES)
        tiers = [
            _named(free, LABEL_NAMES[0]),
            classes,
            replies,
            _named(free, LABEL_NAMES[1]),
            scores,
        ]
        if task == "regression":
            tiers = [[n for n in tier if is_number(self.table[n].type)] for tier in (*tiers, free)]
        elif not self.chats:
            # An unfamiliar column may be the label, or only describe a corpus: the user decides.
            unfamiliar = [n for n in free if self.distinct(n) > 1 and self.repeats(n)]
            unfamiliar = [n for n in unfamiliar if plain_name(n) not in INPUT_NAMES]
            if not any(tiers) and unfamiliar and not (task or self.pictures):
                raise DipError(
                    f"Cannot tell whether one of {unfamiliar} is a label. Name the label column, "
                    "or choose the task 'generation' for plain text."
                )
            tiers.append(unfamiliar)
        elif not task:
            tiers = [replies]
        return _only(next(filter(None, tiers)), "label") if any(tiers) else None

    def inputs(self, label: str | None) -> tuple[str, ...]:
        free = [name for name in (*self.pictures, *self.chats, *self.texts) if name != label]
        by_name = {plain_name(name): name for name in free}
        replying = label is not None and plain_name(label) in REPLY_NAMES
        if replying and (prompts := _named(free, PROMPT_NAMES)):
            # Alpaca's `input` is only the context of its `instruction`.
            return (_only(_named(prompts, PROMPT_NAMES - {"input"}) or prompts, "input"),)
        for first, second in PAIRS:
            if label and first in by_name and second in by_name:
                return by_name[first], by_name[second]
        rich = [name for name in free if name not in self.texts]
        prose = [name for name in free if name in self.texts and self.is_prose(name)]
        familiar = _named(free, INPUT_NAMES)
        if not (candidates := familiar or rich or prose):
            raise DipError(
                f"None of the columns {self.names} seems to hold text, messages or images. "
                "Name the input with input_column or --input-column."
            )
        return (_only(candidates, "input"),)

    def task(self, label: str | None) -> TaskName:
        if label is None or label in self.chats:
            return "generation"
        kind = self.table[label].type
        if is_text(kind):
            replying = plain_name(label) in REPLY_NAMES and self.distinct(label) > FEW_VALUES
            return "classification" if self.repeats(label) and not replying else "generation"
        if isinstance(self.features[label], ClassLabel) or not is_number(kind):
            return "classification"
        values = self.table[label].slice(0, 20_000)
        fractions = pa.types.is_floating(kind) and pc.any(pc.less(pc.floor(values), values)).as_py()
        counted = pa.types.is_floating(kind) or plain_name(label) in SCORE_NAMES
        many = self.distinct(label) > FEW_VALUES and (counted or not self.repeats(label))
        return "regression" if fractions or many else "classification"

    def layout(self, task: str, inputs: tuple[str, ...], label: str | None) -> LayoutName:
        kinds = ["text" if n in self.texts else "chat" if n in self.chats else "" for n in inputs]
        if task == "generation":
            if kinds == ["chat"] and label in (None, *self.chats):
                return "messages"
            if kinds == ["text"] and label in (None, *self.texts):
                return "completion" if label else "document"
            raise DipError(
                "Generation needs one column of text or messages, and at most one of replies. "
                f"For labelled data, name the label column, one of {self.scalars}."
            )
        if label is None:
            raise DipError(f"The task {task} needs a label column. Name one of {self.scalars}.")
        if label not in self.scalars:
            raise DipError(f"{label!r} must hold one label for each row, not lists or records.")
        if task == "regression" and not is_number(self.table[label].type):
            raise DipError(f"Regression needs numbers, and {label!r} holds none.")
        if len(inputs) == 1 and inputs[0] in self.pictures:
            return "image"
        if kinds not in (["text"], ["text", "text"]):
            raise DipError(f"The input must be one text or image column, or two texts: {inputs}.")
        return "text" if len(inputs) == 1 else "pair"


def _named(columns: list[str], names: set[str]) -> list[str]:
    return [column for column in columns if plain_name(column) in names]


def _only(candidates: list[str], role: str) -> str:
    if len(candidates) > 1:
        raise DipError(
            f"The {role} column could be any of {candidates}. "
            f"Name it with {role}_column or --{role}-column."
        )
    return candidates[0]


def infer_columns(
    table: pa.Table,
    features: Features,
    task: TaskName | None,
    inputs: tuple[str, ...],
    label: str | None,
) -> Columns:
    """Fill in what the user left open. A name matches whatever its case or padding."""
    known = {plain_name(name): name for name in table.column_names}
    known |= {name: name for name in table.column_names}
    given = {
        name: known.get(name) or known.get(plain_name(name)) for name in (*inputs, label) if name
    }
    raise_all(
        [
            f"There is no column {name!r}. The columns are {table.column_names}."
            for name, found in given.items()
            if found is None
        ]
    )
    inputs = tuple(str(given[name]) for name in inputs)
    if label and given[label] in inputs:
        raise DipError(f"{label!r} cannot be both the input and the label.")
    inference = _Inference(table, features)
    label = given[label] if label else inference.label(task, inputs)
    inputs = inputs or inference.inputs(label)
    if task is None and label is None and (lists := _named(table.column_names, LABEL_NAMES[0])):
        raise DipError(f"{lists[0]!r} must hold one label for each row, not lists or records.")
    task = task or inference.task(label)
    return Columns(task, inference.layout(task, inputs, label), inputs, label)
