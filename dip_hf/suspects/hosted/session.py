"""What the requests of one audit share: retries, the cap, and any pause that was asked for."""

import time
from collections.abc import Awaitable, Callable
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import anyio
import tenacity

from dip_hf.common.errors import DipError
from dip_hf.common.progress import say
from dip_hf.suspects.hosted.connection import Connection, Failure
from dip_hf.suspects.hosted.route import Fields

ATTEMPTS = 4
LONGEST_WAIT = 120
# A server that was scaled to zero answers so while it starts, for up to this many time-outs.
STARTING, TIMEOUTS_TO_START, LONGEST_POLL = (502, 503), 10, 15
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


class Spent(Failure):
    """The cap on requests is reached."""


class Session:
    def __init__(self, token_variable: str, hard_cap: int | None) -> None:
        self.token_variable, self.hard_cap = token_variable, hard_cap
        self.connection: Connection
        self.sent, self.allowed, self.not_before = 0, 0, 0.0
        self.is_awake = self.has_answered = False

    @property
    def cap(self) -> int:
        return self.hard_cap or self.allowed

    async def post(self, path: str, fields: Fields) -> Any:
        started, pause = time.time(), 0.25
        while True:
            try:
                return await self._post(path, fields)
            except Failure as failure:
                waited = time.time() - started
                patience = TIMEOUTS_TO_START * self.connection.timeout
                self.is_awake |= failure.status not in STARTING or waited > patience
                if self.is_awake:
                    raise
                if pause == 1:
                    say(
                        f"The endpoint is starting ({failure}). Waiting up to {patience:g} seconds."
                    )
            self.allowed += 1
            await anyio.sleep(pause)
            pause = min(2 * pause, LONGEST_POLL)

    async def _post(self, path: str, fields: Fields) -> Any:
        while (pause := self.not_before - time.time()) > 0:
            await anyio.sleep(pause)
        if self.sent >= self.cap:
            raise Spent(f"the cap of {self.cap} requests was reached", lasts=True)
        self.sent += 1
        try:
            reply = await self.connection.post(path, fields)
        except Failure as failure:
            self._pause(failure.retry_after)
            if failure.status == 401:
                raise self.refusal(failure) from None
            raise
        self.is_awake = self.has_answered = True
        return reply

    def refusal(self, failure: Failure) -> DipError:
        return DipError(
            f"The endpoint refuses access ({failure}). It needs a valid API token, "
            f"given directly or in the variable {self.token_variable}."
        )

    def _pause(self, retry_after: str | None) -> None:
        date = parsedate_tz(retry_after or "")
        try:
            seconds = mktime_tz(date) - time.time() if date else float(retry_after or 0)
        except ValueError, OverflowError:
            return
        if seconds > LONGEST_WAIT:
            raise DipError(
                f"The endpoint asks to wait {seconds:.0f} seconds. Resume the audit then."
            )
        self.not_before = max(self.not_before, time.time() + seconds)


async def patiently[Result](ask: Callable[..., Awaitable[Result]], *arguments: Any) -> Result:
    async def attempt() -> Result:
        try:
            return await ask(*arguments)
        except DipError:
            raise
        except _MALFORMED:
            raise Failure("the reply is not the JSON that this API should give") from None

    return await tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, Failure) and e.may_pass),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_random_exponential(0.25),
        reraise=True,
    )(attempt)
