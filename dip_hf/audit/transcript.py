"""What an audit leaves behind."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dip_hf.tasks.base import Answer, ClassMap


@dataclass(frozen=True)
class Transcript:
    """A suspect's raw answers to a key's first queries, and all else that the verdict rests on."""

    answers: Sequence[Answer]
    suspect: str
    looks: int = 1
    class_map: ClassMap = field(default_factory=dict)
    prompt_template: str | None = None
    losses: bool = False
    """The answers are losses on the rows of a silent key."""
