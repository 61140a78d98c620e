"""One way to ask a server, which learns from the server's errors what it accepts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from dip_hf.suspects.hosted.connection import Failure
from dip_hf.tasks.base import Answer

Fields = dict[str, Any]
Post = Callable[[str, Fields], Awaitable[Any]]

REFUSED = (400, 422)
FEWEST_TOP_TOKENS, FEWEST_TOKENS = 5, 64
# An audit works without these, and some server refuses each.
OPTIONAL = ("temperature", "store", "chat_template_kwargs")
_TOO_LONG = re.compile(r"context|too large|max\w*_tokens.{0,40}(<=|less|at most|exceed)", re.I)


@dataclass
class Wishes:
    """What the user set."""

    model: str | None
    body: Mapping[str, Any]
    top_logprobs: int | None
    max_tokens: int


@dataclass
class Route(ABC):
    post: Post
    base: str
    wishes: Wishes
    changes: set[str] = field(default_factory=set)
    """The fields that this server refused."""
    halvings: int = 0

    path: ClassVar[str]
    is_chat: ClassVar[bool] = False

    @abstractmethod
    async def answer(self, request: Any) -> Answer:
        """Raises Failure, or whatever a reply of another shape causes."""

    @property
    def most_tokens(self) -> int:
        return self.wishes.max_tokens >> self.halvings

    async def send(self, fields: Callable[[], Fields]) -> Any:
        while True:
            before = (set(self.changes), self.halvings)
            sent = {name: value for name, value in fields().items() if name not in self.changes}
            sent |= self.wishes.body
            try:
                return await self.post(self.base + self.path, sent)
            except Failure as failure:
                # Another request may have learnt the same meanwhile.
                if failure.status in (*REFUSED, 500) and before == (self.changes, self.halvings):
                    self._learn(str(failure), sent)
                if failure.status is None or before == (self.changes, self.halvings):
                    raise

    def _learn(self, error: str, sent: Fields) -> None:
        tokens = max(sent.get(f"max_{n}tokens", 0) for n in ("", "completion_", "output_"))
        named = {name for name in OPTIONAL if name in sent and name in error}
        if named - self.changes:
            self.changes |= named
        elif (
            _TOO_LONG.search(error) and tokens > FEWEST_TOKENS and self.most_tokens > FEWEST_TOKENS
        ):
            while self.most_tokens >= tokens:
                self.halvings += 1
        elif "max_completion_tokens" in error and "max_tokens" in sent:
            self.changes.add("max_tokens")
        elif re.search(r"top_n_tokens|logprobs", error) and "top_logprobs" in sent:
            self.changes.add("many top tokens")
        elif re.search(r"system|developer|alternate", error, re.I):
            self.changes.add("system role")

    def top_tokens(self, usual: int) -> int:
        few = "many top tokens" in self.changes
        return self.wishes.top_logprobs or (FEWEST_TOP_TOKENS if few else usual)
