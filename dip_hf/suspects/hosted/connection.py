"""One JSON request to a server that is not to be trusted: with a deadline, and a size limit."""

import json
import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx

from dip_hf.common.errors import DipError, printable

TOKEN_VARIABLE = "DIP_HF_API_KEY"
# A provider's own variable goes to that provider alone: the suspect is not to be trusted with it.
PROVIDER_VARIABLES = {
    "api.openai.com": "OPENAI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "router.huggingface.co": "HF_TOKEN",
    "endpoints.huggingface.cloud": "HF_TOKEN",
}
LARGEST_REPLY, LONGEST_ERROR = 8 * 2**20, 300
SHORTEST_SECRET = 4


class Failure(Exception):
    """One request gave no answer."""

    def __init__(
        self,
        cause: str,
        response: httpx.Response | None = None,
        *,
        unreachable: bool = False,
        lasts: bool = False,
    ) -> None:
        super().__init__(cause)
        self.status = None if response is None else response.status_code
        self.retry_after = None if response is None else response.headers.get("retry-after")
        self.unreachable, self.lasts = unreachable, lasts

    @property
    def may_pass(self) -> bool:
        if self.status is None:
            return not self.lasts
        return self.status in (408, 409, 429) or (self.status >= 500 and self.status != 501)


def token_for(url: str, variable: str | None) -> str | None:
    if variable and not os.environ.get(variable):
        raise DipError("The environment variable that was named for the token is not set.")
    parts = urlsplit(url)
    own = [
        name
        for host, name in PROVIDER_VARIABLES.items()
        if parts.scheme == "https" and f".{parts.hostname}".endswith(f".{host}")
    ]
    names = filter(None, (variable, TOKEN_VARIABLE, *own))
    return next((os.environ[name].strip() for name in names if os.environ.get(name)), None)


_trust = cache(httpx.create_ssl_context)


class Connection:
    def __init__(
        self, url: str, token: str | None, headers: Mapping[str, str], timeout: float
    ) -> None:
        self.url, self.timeout = urlsplit(url), timeout
        own = {"Authorization": f"Bearer {token}"} if token else {}
        # Azure reads its keys from a header of its own.
        own |= {"api-key": token} if token and self.url.path.startswith("/openai") else {}
        if not all(re.fullmatch(r"[ -~]*", text) for text in (*own.values(), *headers.values())):
            raise DipError("A token or a header has a character that HTTP does not allow.")
        merged = httpx.Headers(own)
        merged.update(headers)
        limits = httpx.Limits(max_connections=None)
        self.client = httpx.AsyncClient(
            headers=merged, timeout=None, limits=limits, verify=_trust()
        )
        given = (token or "", *headers.values(), *dict(parse_qsl(self.url.query)).values())
        self.secrets = [p for text in given for p in text.split() if len(p) >= SHORTEST_SECRET]

    async def post(self, path: str, fields: Mapping[str, Any]) -> Any:
        address, body = self.url._replace(path=path).geturl(), bytearray()
        sent: Any = {"content": json.dumps(fields), "headers": {"Content-Type": "application/json"}}
        try:
            with anyio.fail_after(self.timeout):
                async with self.client.stream("POST", address, **sent) as response:
                    async for part in response.aiter_bytes():
                        body += part
                        if len(body) > LARGEST_REPLY:
                            raise Failure(f"a reply was over {LARGEST_REPLY >> 20} MiB", lasts=True)
        except TimeoutError:
            raise Failure(f"no whole reply came within {self.timeout:g} seconds") from None
        except httpx.HTTPError as error:
            cause = self._safe(f"{type(error).__name__}: {error}")
            raise Failure(cause, unreachable=isinstance(error, httpx.ConnectError)) from None
        try:
            reply = json.loads(body)
        except ValueError, RecursionError:
            if response.is_success:
                raise Failure("the reply is not JSON") from None
            reply = body[:2000].decode(errors="replace")
        if not response.is_success:
            raise Failure(self._safe(f"HTTP {response.status_code}: {_message(reply)}"), response)
        if isinstance(reply, dict) and reply.get("error"):
            raise Failure(self._safe(_message(reply)))
        return reply

    def _safe(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[hidden]")
        return printable(" ".join(text[:LONGEST_ERROR].split()))


def _message(reply: Any) -> str:
    """Each provider wraps its words in other lists and records."""
    for _ in range(4):
        if isinstance(reply, list) and reply:
            reply = reply[0]
        elif isinstance(reply, dict) and "msg" in reply:
            reply = f"{reply.get('loc', '')} {reply['msg']}"
        elif isinstance(reply, dict):
            reply = next((reply[n] for n in ("message", "error", "detail") if reply.get(n)), "")
    return reply if isinstance(reply, str) else ""
