"""A hosted model: bounded, patient requests, with every failure counted."""

import logging
import os
import threading
import time
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from itertools import groupby, islice
from urllib.parse import urlsplit

import tenacity

from dip_hf.common.errors import DipError, check_count, printable
from dip_hf.suspects.base import MOST_FAILED, Access, Answers, Scope, Suspect
from dip_hf.suspects.routes import Failure, Route, needs_completions, routes_for
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import Compare, Generate, Request, ScoreRow, ScoreText

TOKEN_VARIABLE = "DIP_HF_API_KEY"
# A provider's own variable goes to that provider alone: the suspect is not to be trusted with it.
PROVIDER_VARIABLES = {
    "api.openai.com": "OPENAI_API_KEY",
    "router.huggingface.co": "HF_TOKEN",
    "endpoints.huggingface.cloud": "HF_TOKEN",
}
NEUTRAL_TEXT = "The river runs through the town and down to the"
ATTEMPTS = 4
LONGEST_WAIT = 120
NO_SUCH_ROUTE = (404, 405, 501)

log = logging.getLogger(__name__)


@dataclass
class Endpoint(Suspect):
    """An OpenAI-compatible server, or a Hugging Face inference endpoint for classification.

    Args:
        url: the API's base, such as http://localhost:8000/v1, or one full route.
        model: the name to ask an OpenAI-compatible server for.
        token_variable: the environment variable with the API token, if not DIP_HF_API_KEY.
        max_requests: a hard cap, retries included. By default, four times the queries.
        top_logprobs: how many next tokens to ask for in soft mode.
    """

    url: str
    model: str | None = None
    token_variable: str | None = None
    concurrency: int = 4
    timeout: float = 60
    max_requests: int | None = None
    top_logprobs: int | None = None

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise DipError("An endpoint's URL must start with http:// or https://.")
        if parts.username or parts.password:
            raise DipError(f"Put the token in the variable {TOKEN_VARIABLE}, not in the URL.")
        if not self.timeout > 0:
            raise DipError("timeout must be above 0 seconds.")
        check_count("concurrency", self.concurrency)
        check_count("max_requests", 1 if self.max_requests is None else self.max_requests)
        # A query string can hold a token.
        address = f"{parts.scheme}://{parts.netloc}{parts.path}"
        self.description = f"{self.model} at {address}" if self.model else f"endpoint {address}"
        self.requests_sent = 0

    def _token(self) -> str | None:
        if self.token_variable and not os.environ.get(self.token_variable):
            raise DipError("The environment variable that was named for the token is not set.")
        parts = urlsplit(self.url)
        own = [
            variable
            for host, variable in PROVIDER_VARIABLES.items()
            if parts.scheme == "https" and f".{parts.hostname}".endswith(f".{host}")
        ]
        names = filter(None, (self.token_variable, TOKEN_VARIABLE, *own))
        return next((os.environ[name].strip() for name in names if os.environ.get(name)), None)

    def _session(self, like: Request, queries: int) -> "_Session":
        token = self._token()
        routes = routes_for(self.url, self.model, token, self.timeout, self.top_logprobs, like)
        cap = self.max_requests or self.requests_sent + ATTEMPTS * (queries + len(routes))
        return _Session(self, routes, cap, token)

    def _can_answer(self, request: Request) -> bool:
        session = self._session(request, 1)
        return bool(session.routes) and session.answer(request) is not None

    def access(self, like: ScoreRow) -> Access:
        """Found with a text that is no part of the key."""
        if not isinstance(like, ScoreText | Compare):
            return "answers"
        if self._can_answer(ScoreText({}, "", NEUTRAL_TEXT, "text")):
            return "losses"
        return "answers" if self._can_answer(Generate(NEUTRAL_TEXT, "text", 1, True)) else "replies"

    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        for _, alike in groupby(requests.items(), lambda item: needs_completions(item[1])):
            yield from self._ask_on_one_route(dict(alike), scope)

    def _ask_on_one_route(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        session = self._session(next(iter(requests.values())), len(requests))
        waiting, failed = iter(requests.items()), 0
        running: dict[Future[Answer], int] = {}
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                while True:
                    # The first query finds the route alone. Past the limit of failures the
                    # verdict is "inconclusive" whatever else comes, so no more is spent.
                    room = self.concurrency if session.settled else 1
                    if not session.stop.is_set() and failed <= MOST_FAILED * scope.queries:
                        for number, request in islice(waiting, room - len(running)):
                            running[pool.submit(session.answer, request)] = number
                    if not running:
                        break
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        failed += future.result() is None
                        yield running.pop(future), future.result()
            except KeyboardInterrupt:
                # Requests in flight are paid for, so their answers are kept.
                session.stop.set()
                yield from ((number, future.result()) for future, number in running.items())
                raise
            finally:
                session.stop.set()
        if session.fatal:
            raise DipError(session.fatal)
        if failed:
            log.warning("%d queries failed. The last cause: %s", failed, session.last_cause)


class _Session:
    """What the threads of one audit share: the route, the cap, and any pause that was asked for."""

    def __init__(
        self, endpoint: Endpoint, routes: list[Route], cap: int, token: str | None
    ) -> None:
        self.endpoint, self.routes, self.cap, self.token = endpoint, routes, cap, token
        self.lock, self.stop = threading.Lock(), threading.Event()
        self.settled, self.not_before = False, 0.0
        self.fatal: str | None = None
        self.last_cause = "an empty reply, or a refusal"

    def answer(self, request: Request) -> Answer:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, Failure) and e.may_pass),
            stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_when_event_set(self.stop),
            wait=tenacity.wait_random_exponential(0.25),
            reraise=True,
        )
        try:
            return retrying(self._attempt, request)
        except Failure as failure:
            self._failed(failure)
        except DipError as error:
            self._end(str(error))
        return None

    def _attempt(self, request: Request) -> Answer:
        while (pause := self.not_before - time.time()) > 0 and not self.stop.wait(pause):
            pass
        with self.lock:
            if self.endpoint.requests_sent >= self.cap:
                self.last_cause = f"the cap of {self.cap} requests was reached"
                self.stop.set()
            if self.stop.is_set():
                return None
            self.endpoint.requests_sent += len(request.sides) if isinstance(request, Compare) else 1
        try:
            answer = self.routes[0](request)
        except Failure as failure:
            if not self.settled and failure.status in NO_SUCH_ROUTE and len(self.routes) > 1:
                self.routes.pop(0)
                return self._attempt(request)
            self._pause(failure.retry_after)
            raise
        self.settled = True
        return answer

    def _pause(self, retry_after: str | None) -> None:
        date = parsedate_tz(retry_after or "")
        try:
            seconds = mktime_tz(date) - time.time() if date else float(retry_after or 0)
        except ValueError:
            return
        if seconds > LONGEST_WAIT:
            self._end(f"The endpoint asks to wait {seconds:.0f} seconds. Resume the audit then.")
        self.not_before = max(self.not_before, time.time() + seconds)

    def _failed(self, failure: Failure) -> None:
        cause = str(failure).replace(self.token, "[token]") if self.token else str(failure)
        self.last_cause = printable(cause[:300])
        if failure.status == 401 or (failure.status == 403 and not self.settled):
            variable = self.endpoint.token_variable or TOKEN_VARIABLE
            self._end(f"The endpoint refuses access. Put a valid API token in {variable}.")
        elif not self.settled and failure.status in NO_SUCH_ROUTE:
            self._end(f"The endpoint has no such route or model: {self.last_cause}")
        elif not self.settled and failure.unreachable:
            self.stop.set()

    def _end(self, reason: str) -> None:
        self.fatal = self.fatal or reason
        self.stop.set()
