"""One request to one API route, and the reading of its reply."""

import base64
import json
import math
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from PIL import Image

from dip_hf.common.errors import DipError
from dip_hf.media import images
from dip_hf.suspects.base import NOT_A_TABLE_MODEL, plain_answer
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import (
    Classify,
    Compare,
    Generate,
    NextToken,
    Prompt,
    Request,
    ScoreRow,
    ScoreText,
    as_text,
    followed_by,
)

Route = Callable[[Any], Answer]
CHAT, COMPLETIONS = "/chat/completions", "/completions"
# The most that OpenAI allows on each route.
TOP_LOGPROBS = {CHAT: 20, COMPLETIONS: 5}
# A hosted chat model often opens with a few words of its own.
REPLY_TOKENS = 16
# OpenAI writes -9999 for a token that is outside the top ones.
PLACEHOLDER_BELOW, LEAST_LOGPROB = -1000, -30.0
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class Failure(Exception):
    """One request gave no answer."""

    def __init__(self, cause: str, response: Any = None, *, unreachable: bool = False) -> None:
        super().__init__(cause)
        self.status: int | None = getattr(response, "status_code", None)
        self.retry_after = None if response is None else response.headers.get("retry-after")
        self.unreachable = unreachable

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


def needs_completions(request: Request) -> bool:
    """A chat route neither scores a text nor goes on from the middle of one."""
    mid_text = isinstance(request, Generate) and request.may_be_blank and request.form == "text"
    return mid_text or isinstance(request, ScoreRow)


def routes_for(
    url: str,
    model: str | None,
    token: str | None,
    timeout: float,
    top: int | None,
    like: Request,
) -> list[Route]:
    """The routes to try for requests like this one, best first."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    named = next((route for route in (CHAT, COMPLETIONS) if path.endswith(route)), None)
    if isinstance(like, Classify) and isinstance(like.input, dict):
        raise DipError(NOT_A_TABLE_MODEL)
    if not isinstance(like, Prompt | ScoreText | Compare):
        if named or path.endswith("/v1"):
            raise DipError(
                "The key is for labelled data, and this endpoint generates text. Give a prompt "
                "template, such as --prompt-template 'Which of {classes} fits? {text}'."
            )
        import httpx

        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        return [partial(_classify, httpx.Client(headers=bearer, timeout=timeout), url)]
    if not model:
        raise DipError("An OpenAI-compatible endpoint needs the model's name: --model NAME.")
    import openai

    chatty = like.form == "chat"
    order: tuple[str, ...]
    order = (named,) if named else (CHAT, COMPLETIONS) if chatty else (COMPLETIONS, CHAT)
    if needs_completions(like):
        order = tuple(route for route in order if route == COMPLETIONS)
    bases = [path.removesuffix(named)] if named else [path] if path else ["/v1", ""]
    # The client would otherwise send the user's OpenAI account to any server.
    ambient = re.findall(r"^\s*([\w-]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
    withheld = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *ambient], openai.omit)
    client = openai.OpenAI(
        api_key=token or "none",
        timeout=timeout,
        max_retries=0,
        default_query=dict(parse_qsl(parts.query)),
    )
    options: Any = {
        "headers": withheld | {"Authorization": f"Bearer {token}" if token else openai.omit},
        "security": {"bearer_auth": True},
    }

    def post_to(base: str) -> Any:
        # The typed method for /completions is deprecated, and servers differ from its types.
        there = client.with_options(base_url=f"{parts.scheme}://{parts.netloc}{base}")
        return partial(there.post, cast_to=bytes, options=options)

    return [
        partial(
            _ROUTES.get(type(like), _generate),
            post_to(base),
            route,
            {"model": model, "temperature": 0},
            top or TOP_LOGPROBS[route],
        )
        for base in bases
        for route in order
    ]


def _generate(post: Any, route: str, settings: dict[str, Any], top: int, request: Prompt) -> Answer:
    soft, item = isinstance(request, NextToken), request.input
    tokens = request.tokens if isinstance(request, Generate) else 1
    tokens = tokens if soft or needs_completions(request) else max(REPLY_TOKENS, tokens)
    settings = settings | {"max_tokens": tokens}
    if route == CHAT:
        messages = [{"role": "user", "content": item}] if isinstance(item, str) else item
        fields: dict[str, Any] = {"messages": messages}
        fields |= {"logprobs": True, "top_logprobs": top} if soft else {}
    else:
        fields = {"prompt": as_text(item)}
        fields |= {"logprobs": top} if soft else {}
    blank = isinstance(request, Generate) and request.may_be_blank
    return _first_choice(post, route, fields | settings, partial(_read_choice, soft, blank))


def _score(post: Any, route: str, settings: dict[str, Any], top: int, request: ScoreText) -> Answer:
    """With `echo`, the log-probabilities of the prompt's own tokens come before the new one's."""
    fields = {"prompt": followed_by(request.prompt, request.text), "echo": True, "logprobs": 1}
    read = partial(_read_loss, len(request.text))
    return _first_choice(post, route, fields | settings | {"max_tokens": 1}, read)


def _compare(post: Any, route: str, settings: dict[str, Any], top: int, request: Compare) -> Answer:
    total = 0.0
    for sign, side in request.sides:
        if not isinstance(loss := _score(post, route, settings, top, side), float):
            return None
        total += sign * loss
    return total


_ROUTES: dict[type, Callable[..., Answer]] = {ScoreText: _score, Compare: _compare}


def _read_loss(characters: int, choice: dict[str, Any]) -> Answer:
    """None if the server ignores `echo`. The text is counted from the end, past any start token."""
    echoed = choice.get("logprobs") or {}
    pairs = zip(echoed.get("tokens") or (), echoed.get("token_logprobs") or (), strict=True)
    chances = []
    for token, chance in reversed(list(pairs)[:-1]):
        if characters > 0 and chance is not None:
            chances.append(max(float(chance), LEAST_LOGPROB))
        characters -= len(token)
    return plain_answer(-sum(chances) / len(chances)) if chances else None


def _first_choice(
    post: Any, route: str, fields: dict[str, Any], read: Callable[[dict[str, Any]], Answer]
) -> Answer:
    import openai

    try:
        body = post(route, body=fields)
    except openai.APIStatusError as error:
        raise Failure(error.message, error.response) from None
    except openai.APIError as error:
        raise Failure(
            error.message, unreachable=not isinstance(error, openai.APITimeoutError)
        ) from None
    try:
        return read(json.loads(body)["choices"][0])
    except DipError:
        raise
    except _MALFORMED:
        raise Failure("the reply is not the JSON that this API should give") from None


def _read_choice(soft: bool, may_be_blank: bool, choice: dict[str, Any]) -> Answer:
    message = choice.get("message") or {}
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        return None
    text = message.get("content") if message else choice["text"]
    if not soft:
        return plain_answer(text) if may_be_blank or (text and text.strip()) else None
    logprobs = choice.get("logprobs") or {}
    # llama.cpp answers completions in the shape of chat.
    if logprobs.get("content"):
        pairs = [(top["token"], top["logprob"]) for top in logprobs["content"][0]["top_logprobs"]]
    else:
        pairs = list(((logprobs.get("top_logprobs") or [{}])[0] or {}).items())
    tokens: dict[str, float] = {}
    for token, logprob in pairs:
        if logprob is not None and logprob > PLACEHOLDER_BELOW:
            tokens[token] = tokens.get(token, 0.0) + math.exp(min(logprob, 1.0))
    if not logprobs and not text:
        return None
    if len(tokens) < 2 or sum(tokens.values()) > 1.01:
        raise DipError(
            "The key is in soft mode, and the endpoint gives no real log-probabilities for the "
            "next token. Soft marks cannot be verified from text alone."
        )
    return tokens


def _classify(client: Any, url: str, request: Classify) -> Answer:
    """Hugging Face's inference format.

    `InferenceClient` would send the user's stored Hub token to any URL, and keeps only the first
    label of the flat list that a dedicated endpoint returns.
    """
    import httpx

    item = request.input
    if isinstance(item, Image.Image):
        item = base64.b64encode(images.save(images.to_rgb(item), "PNG")).decode()
    elif not isinstance(item, str):
        item = {"text": item[0], "text_pair": item[1]}
    # Without top_k, a server gives only its first label or first five.
    settings: dict[str, Any] = {"top_k": len(request.classes) or 1}
    settings |= {"function_to_apply": "none"} if not request.classes else {}
    try:
        response = client.post(url, json={"inputs": item, "parameters": settings})
    except httpx.HTTPError as error:
        timed_out = isinstance(error, httpx.TimeoutException)
        raise Failure(f"{type(error).__name__}: {error}", unreachable=not timed_out) from None
    if not response.is_success:
        raise Failure(f"HTTP {response.status_code}: {response.text[:1000]}", response)
    try:
        labels = response.json()
        labels = [labels] if isinstance(labels, dict) else labels
        labels = labels[0] if isinstance(labels[0], list) else labels
        scores = {str(each["label"]): float(each["score"]) for each in labels}
    except _MALFORMED:
        raise Failure("the reply is not a list of labels with scores") from None
    if len(scores) == 1 and request.needs_scores:
        raise DipError("The key is in soft mode, and the endpoint gives its top label only.")
    return plain_answer(scores)
