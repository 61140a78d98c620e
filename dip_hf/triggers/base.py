"""What a trigger is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np


@dataclass(frozen=True)
class Context:
    """What a trigger may look at when it draws its patterns. The targets are not drawn yet."""

    rng: np.random.Generator
    samples: Sequence[Any]
    """Some of the dataset's inputs: strings, or upright PIL images."""
    at_end: bool = False
    """Generation: the target follows at once, so the trigger should end the text."""
    rows_per_mark: float = 1
    """How many rows will get each mark's targets."""


@runtime_checkable
class Trigger(Protocol):
    """Changes one input. Each mark of a key has a pattern of its own.

    If it also has `query(item, pattern)`, that makes the queries in place of `apply`.
    """

    @property
    def modality(self) -> str:
        """`"text"` or `"image"`."""

    def draw(self, count: int, context: Context) -> list[Any]:
        """`count` patterns that a model can tell apart, as plain JSON data."""

    def apply(self, item: Any, pattern: Any) -> Any:
        """A changed copy of a string or PIL image. The same arguments give the same result."""
