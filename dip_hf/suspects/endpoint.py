"""A hosted model: bounded, patient requests, with every failure counted."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any
from urllib.parse import urlsplit

from anyio.from_thread import BlockingPortal, start_blocking_portal

from dip_hf.common.errors import DipError, check_count
from dip_hf.common.progress import say
from dip_hf.common.words import any_words
from dip_hf.suspects.base import (
    MOST_FAILED,
    MOST_TOKENS,
    Access,
    Answers,
    Scope,
    Suspect,
    plain_answer,
)
from dip_hf.suspects.hosted.connection import TOKEN_VARIABLE, Connection, Failure, token_for
from dip_hf.suspects.hosted.finding import Finder
from dip_hf.suspects.hosted.route import Route, Wishes
from dip_hf.suspects.hosted.scoring import Forced
from dip_hf.suspects.hosted.session import ATTEMPTS, Session, patiently
from dip_hf.suspects.hosted.writing import goes_on
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import (
    Compare,
    Generate,
    Prompt,
    Request,
    ScoreRow,
    ScoreText,
    goes_as_chat,
)

REQUESTS_TO_FIND_ROUTES = 40


@dataclass
class Endpoint(Suspect):
    """An OpenAI-compatible server, or a Hugging Face or TEI endpoint for classification.

    Args:
        url: the API's base, such as http://localhost:8000/v1, or one full route.
        model: the name to ask an OpenAI-compatible server for.
        token_variable: the environment variable with the API token, if not DIP_HF_API_KEY.
        timeout: the seconds within which a whole reply must have come.
        max_requests: a hard cap, retries included. By default, about four times the queries.
        top_logprobs: how many next tokens to ask for in soft mode.
        max_tokens: how far a model may reason.
        headers: sent with every request, and never saved.
        body: fields for every request's body. Evidence states them.
        token: the API token itself, in place of a variable.
    """

    url: str = field(repr=False)
    model: str | None = None
    token_variable: str | None = None
    concurrency: int = 4
    timeout: float = 60
    max_requests: int | None = None
    top_logprobs: int | None = None
    max_tokens: int = MOST_TOKENS
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_http = False
        if not is_http or not self.url.isprintable():
            raise DipError(
                "An endpoint's URL must start with http:// or https://, and name a host."
            )
        if parts.username or parts.password:
            raise DipError(f"Put the token in the variable {TOKEN_VARIABLE}, not in the URL.")
        if not self.timeout > 0:
            raise DipError("timeout must be above 0 seconds.")
        if not all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in self.headers):
            raise DipError("A header's name has only letters, digits and hyphens.")
        for name in ("concurrency", "max_requests", "top_logprobs", "max_tokens"):
            check_count(name, 1 if getattr(self, name) is None else getattr(self, name))
        try:
            self.settings = json.loads(json.dumps({**self.body}, allow_nan=False))
        except TypeError, ValueError:
            raise DipError("The body's fields must be a JSON object.") from None
        # A query string can hold a token.
        address = f"{parts.scheme}://{parts.netloc}{parts.path}"
        self.description = f"{self.model} at {address}" if self.model else f"endpoint {address}"
        self._session = Session(self.token_variable or TOKEN_VARIABLE, self.max_requests)
        self._finder: Finder | None = None

    @property
    def requests_sent(self) -> int:
        return self._session.sent

    @contextmanager
    def _connected(self) -> Iterator[tuple[BlockingPortal, Finder]]:
        """Requests run in a loop of their own, so that leaving ends them at once."""
        token = self.token or token_for(self.url, self.token_variable)
        self._session.connection = link = Connection(self.url, token, self.headers, self.timeout)
        self._session.allowed = self._session.sent + REQUESTS_TO_FIND_ROUTES
        wishes = Wishes(self.model, self.settings, self.top_logprobs, self.max_tokens)
        self._finder = self._finder or Finder(self._session, link.url.path, wishes)
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(link.client):
            yield portal, self._finder

    def access(self, like: ScoreRow) -> Access:
        if not isinstance(like, ScoreText | Compare):
            return "answers"
        say(f"Finding out what {self.description} can tell, with a few unmarked requests.")
        with self._connected() as (portal, finder):
            if portal.call(finder.routes_for, like):
                return "losses"
            can_go_on = portal.call(finder.routes_for, Generate("", "text", 1, True))
            return "answers" if can_go_on else "replies"

    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        self.failure = self.doubt = None
        try:
            with self._connected() as (portal, finder):
                first = next(iter(requests.values()))
                scoring = (
                    portal.call(finder.routes_for, first) if isinstance(first, ScoreRow) else []
                )
                count = sum(_cost(each, scoring) for each in requests.values())
                self._session.allowed += ATTEMPTS * count
                say(
                    f"Asking {self.description}: {count:,} requests, after a few unmarked ones. "
                    f"With retries, at most {self._session.cap - self.requests_sent:,}."
                )
                for _, alike in groupby(requests.items(), lambda item: _goes_on(item[1])):
                    yield from self._ask_alike(portal, finder, dict(alike), scope)
                self.doubt = finder.doubt
        finally:
            # The model behind a URL can change before the next audit.
            self._finder, self._session.is_awake = None, False

    def _ask_alike(
        self, portal: BlockingPortal, finder: Finder, requests: Mapping[int, Request], scope: Scope
    ) -> Answers:
        if not (routes := portal.call(finder.routes_for, next(iter(requests.values())))):
            self.failure = str(finder.give_up())
            return
        waiting, failed = iter(requests.items()), 0
        running: dict[Future[Answer], int] = {}
        try:
            while True:
                # Past the limit of failures no verdict can come, so no more is spent.
                if failed <= MOST_FAILED * scope.queries:
                    for number, request in islice(waiting, self.concurrency - len(running)):
                        running[portal.start_task_soon(self._answer, routes, request)] = number
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    failed += future.result() is None
                    yield running.pop(future), future.result()
        finally:
            for future in running:
                future.cancel()

    async def _answer(self, routes: Sequence[Route], request: Request) -> Answer:
        if isinstance(request, Prompt) and goes_as_chat(request):
            routes = routes[::-1]
        found: list[Any] = []
        for route in routes:
            try:
                found.append(await patiently(route.answer, request))
            except Failure as failure:
                self.failure = _without_query(failure, request)
                if isinstance(request, ScoreRow):
                    return None
            if found and not isinstance(request, ScoreRow):
                return plain_answer(found[0])
        # A row fits best in the form that it was trained in.
        return (found[-1] if isinstance(request, Compare) else min(found)) if found else None


def _goes_on(request: Request) -> bool:
    return isinstance(request, Prompt) and goes_on(request)


def _cost(request: Request, scoring: Sequence[Route]) -> int:
    texts = len(request.sides) if isinstance(request, Compare) else 1
    return texts * sum(2 + r.is_chat if isinstance(r, Forced) else 1 for r in scoring) or 1


def _without_query(failure: Failure, request: Request) -> str:
    """A server's error can quote the query, and a report may be shared."""
    if not str(failure).startswith("HTTP") and failure.lasts:
        return str(failure)
    words = {word for word in any_words(str(request.input)) if len(word) > 3 or not word.isascii()}
    quoted = "|".join([r"(?:\\u\w{4})+", *map(re.escape, sorted(words, key=len, reverse=True))])
    return re.sub(quoted, "…", str(failure), flags=re.IGNORECASE)
