"""What a suspect is asked. A request says nothing of the key's targets or its kind of row."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Input: TypeAlias = Any
"""A text, a tuple of two texts, a PIL image, or a list of messages."""
Form = Literal["text", "chat", "either"]
"""How a model was given such prompts in training: bare, as a user's turn, or in one of the two."""


@dataclass(frozen=True)
class Request:
    input: Input


@dataclass(frozen=True)
class Classify(Request):
    """The answer is a class, or a score for each. Without classes, it is a number."""

    classes: tuple[str, ...]
    needs_scores: bool = False


@dataclass(frozen=True)
class Prompt(Request):
    form: Form


@dataclass(frozen=True)
class Generate(Prompt):
    """The answer is the likeliest text that follows."""

    tokens: int = 6


@dataclass(frozen=True)
class NextToken(Prompt):
    """The answer is `{token: probability}` for what follows."""
