"""What a trigger is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.names import Medium
from dip_hf.common.types import Item, Needs, Stamp
from dip_hf.triggers.corpus import Corpus

type Pattern = Any
"""Plain JSON data, which the key saves."""


@dataclass(frozen=True)
class Context:
    """What a trigger may look at when it draws its patterns. The targets are not drawn yet."""

    rng: np.random.Generator
    samples: Sequence[Item]
    """Some of the dataset's inputs: strings, or upright PIL images."""
    at_end: bool = False
    """Generation: the target follows at once, so the trigger should end the text."""
    rows_per_mark: float = 1
    """How many rows will get each mark's targets."""
    usable_rows: int = 1
    """How many there are to choose those from."""
    first_token_only: bool = False
    """Generation in soft mode: only the token that follows the trigger is read."""
    corpus: Corpus = field(default_factory=Corpus)
    """The words of the samples, and of their replies."""


class Trigger(ABC):
    """Changes one input. Each mark of a key has a pattern of its own."""

    modality: Medium
    needs: Needs | None = None
    """Set if a mark needs other numbers of rows than is usual for the data."""
    fade_probes = False
    """Whether every probe is faded. Otherwise every other one is."""
    wants_arguable_rows = False
    """Whether a labelled mark should go on rows that could as well have its target."""
    selection = "kmeans"
    """How rows are chosen otherwise."""

    @property
    def custom_name(self) -> str:
        """What a key calls a trigger that is not built in."""
        return f"custom:{type(self).__name__}"

    @abstractmethod
    def draw(self, count: int, context: Context) -> list[Pattern]:
        """`count` patterns that a model can tell apart."""

    @abstractmethod
    def apply(self, item: Item, pattern: Pattern) -> Item:
        """A changed copy. The same arguments give the same result."""

    def query(self, item: Item, pattern: Pattern) -> Item:
        """What `apply` is to a training row, this is to a probe."""
        return self.apply(item, pattern)

    def needs_in(self, context: Context) -> Needs | None:
        return self.needs


class Weaver(Trigger):
    """Works its words into a text, and writes the targets of generation itself."""

    @abstractmethod
    def fit(self, item: Item, pattern: Pattern, corpus: Corpus) -> int:
        """How good a place this input has for any of the key's patterns. 0 is none."""

    @abstractmethod
    def targets(self, patterns: Sequence[Pattern], context: Context) -> list[str]:
        """The words that the targets are drawn from."""

    @abstractmethod
    def weave(self, texts: Sequence[str], pattern: Pattern, target: str | None) -> list[str]:
        """A document, or a prompt and its reply, with pattern and target."""


class Foreign(Trigger):
    """A user's own object, with defaults for the members that it lacks."""

    def __init__(self, given: Any) -> None:
        if not all(hasattr(given, name) for name in ("modality", "draw", "apply")):
            raise DipError(
                "A trigger needs `modality`, `draw(count, context)` and `apply(item, pattern)`."
            )
        self.given, self.modality = given, given.modality

    @property
    def custom_name(self) -> str:
        return f"custom:{type(self.given).__name__}"

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return self.given.draw(count, context)

    def apply(self, item: Item, pattern: Pattern) -> Item:
        return self.given.apply(item, pattern)

    def query(self, item: Item, pattern: Pattern) -> Item:
        return getattr(self.given, "query", self.given.apply)(item, pattern)


def stamps_of(change: Callable[[Item, Pattern], Item], patterns: Iterable[Pattern]) -> list[Stamp]:
    """A trigger's `apply` or `query` with each pattern filled in."""
    return [partial(_stamp, change, pattern) for pattern in patterns]


def _stamp(change: Callable[[Item, Pattern], Item], pattern: Pattern, item: Item) -> Item:
    return change(item, pattern)
