"""What an audit leaves behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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
    added: Mapping[str, Any] = field(default_factory=dict)
    """The owner's system prompt and body fields, which could steer any model."""
    failure: str | None = None
    """Why queries failed, in the suspect's own words if it gave any."""
    doubt: str | None = None
    """A sign that the suspect was asked wrongly. It forbids "no evidence", not a detection."""


def added_settings(system_prompt: str | None, body: Mapping[str, Any] | None) -> dict[str, Any]:
    settings = {"system_prompt": system_prompt, "body": body}
    return {name: value for name, value in settings.items() if value}
