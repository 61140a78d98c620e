"""What a suspect is, and the plain form of its answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dip_hf.common.errors import DipError, Remedy
from dip_hf.common.types import Row
from dip_hf.media.reasoning import reply_in
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import Input, Request, ScoreRow

LONGEST_REPLY = 20_000
MOST_FAILED = 0.2
MOST_TOKENS = 4096
"""For a model's reasoning and its reply, by default."""
A_TEMPLATE = Remedy(
    "prompt_template",
    "Which of {classes} fits? {text}",
    "To make it classify, give a prompt template, such as {}.",
)
NOT_A_TABLE_MODEL = (
    "The key's inputs are rows of a table. Fill in the answers to its queries, or in Python pass a "
    "function from a list of rows to their answers."
)


Access = Literal["losses", "answers", "replies"]
"""`replies` is the first answer for each row alone: a chat cannot be asked for a next word."""
Answers = Iterator[tuple[int, Answer]]
"""Each query's number with its answer."""


@dataclass(frozen=True)
class Scope:
    """The audit that some requests belong to."""

    commitment: str
    key_queries: int
    queries: int
    """How many the audit asks in all, of the `key_queries` that the key holds."""


class Suspect(ABC):
    description: str
    """For the report, which may be shared."""
    settings: Mapping[str, Any] = frozendict()
    """What the owner added to each request, which could steer the answers."""
    failure: str | None = None
    """Why the last query that failed did."""
    doubt: str | None = None
    """Set if its answers to unmarked inputs show that it cannot be asked rightly."""

    @property
    def identity(self) -> str:
        """Tells this suspect from others when an audit resumes."""
        return self.description

    def access(self, like: ScoreRow) -> Access:
        """The best that it can tell about the rows of a silent key, such as this one."""
        return "answers"

    @abstractmethod
    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        """Answer requests of one type, each as soon as it can."""


class Function(Suspect):
    def __init__(self, function: Callable[[list[Input]], Any]) -> None:
        self.function = function
        self.description = f"function {getattr(function, '__name__', type(function).__name__)}"

    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        answers = self.function([request.input for request in requests.values()])
        if isinstance(answers, str | Mapping) or not hasattr(answers, "__iter__"):
            raise DipError("The suspect must return a list or array, with one answer per input.")
        if len(answers := list(answers)) != len(requests):
            raise DipError(f"The suspect gave {len(answers)} answers to {len(requests)} inputs.")
        yield from zip(requests, map(plain_answer, answers), strict=True)


class Losses(Function):
    """Any model, through a function from a list of rows to its loss on each. Lower is a better fit.

    A row is a dict of all the dataset's columns, with images decoded. It needs a silent key.
    """

    def __init__(self, function: Callable[[list[Row]], Any]) -> None:
        if not callable(function):
            raise DipError("Losses takes a function from a list of rows to one loss for each.")
        super().__init__(function)
        self.description = f"losses of {self.description}"

    def access(self, like: ScoreRow) -> Access:
        return "losses"


def plain_answer(answer: Any) -> Answer:
    """Tensors, arrays and pipeline outputs as plain data, and a reply without its reasoning.

    NaN, an empty answer and unfinished reasoning count as failed.
    """
    if hasattr(answer, "tolist"):
        answer = answer.tolist()
    if isinstance(answer, str):
        return (reply := reply_in(answer)) and reply[:LONGEST_REPLY]
    if answer is None or isinstance(answer, bool | int):
        return answer
    if isinstance(answer, float):
        return answer if math.isfinite(answer) else None
    if isinstance(answer, Mapping):
        return _from_mapping(answer)
    if not isinstance(answer, Sequence):
        raise DipError(f"Cannot read an answer of the type {type(answer).__name__}.")
    if answer and all(isinstance(item, Mapping) and "score" in item for item in answer):
        return _from_mapping({item.get("label"): item["score"] for item in answer})
    if answer and isinstance(answer[-1], Mapping):
        return _from_mapping(answer[-1])
    return plain_answer(answer[0]) if len(answer) == 1 else _scores(answer)


def _from_mapping(answer: Mapping[Any, Any]) -> Answer:
    if "label" in answer and "score" in answer:
        return plain_answer(answer["label"])
    for name in ("generated_text", "content"):
        if isinstance(answer.get(name), str | list):
            return plain_answer(answer[name])
    scores = _scores(list(answer.values()))
    return None if scores is None else dict(zip(map(str, answer), scores, strict=True))


def _scores(values: Sequence[Any]) -> list[float] | None:
    try:
        row = np.array(values, np.float64)
    except TypeError, ValueError:
        raise DipError("An answer with several parts must hold only numbers.") from None
    if row.ndim != 1:
        raise DipError("Each answer must be one row of scores, not a table.")
    # Minus infinity is a fair log-probability.
    row[row == -np.inf] = -9999
    return row.tolist() if len(row) and np.isfinite(row).all() else None
