"""Routes that generate text: OpenAI's three, and Ollama's own."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from dip_hf.media import images
from dip_hf.media.reasoning import reply_in, shows_reasoning
from dip_hf.suspects.hosted.connection import Failure
from dip_hf.suspects.hosted.route import Fields, Route
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import (
    Generate,
    NextToken,
    Prompt,
    as_text,
    as_turns,
    without_system_turn,
)

# A hosted chat model often opens with a few words of its own. The Responses API takes no fewer.
REPLY_TOKENS = 16
# OpenAI writes -9999 for a token that is outside the top ones.
PLACEHOLDER_BELOW = -1000
NO_CHANCES = (
    "The key is in soft mode, and the endpoint gives no real log-probabilities for the first token "
    "of its reply. Soft marks cannot be verified from text alone."
)


@dataclass
class Said:
    text: str
    is_cut: bool
    reasoned: bool = False
    """In a field of its own, or out of sight."""
    top: list[tuple[str, float | None]] = field(default_factory=list)


def goes_on(request: Prompt) -> bool:
    """Whether it asks for the next word in the middle of a text, which no chat can give."""
    return isinstance(request, Generate) and request.may_be_blank and request.form == "text"


class Writing(Route):
    reasons = False
    """Set once the model has been seen to."""
    ends_by_tag = False
    """A template can open the reasoning, so that only its end has a tag."""
    server = ""
    """Its name, if it has routes of its own."""

    @abstractmethod
    def fields(self, request: Prompt, tokens: int) -> Fields: ...

    @abstractmethod
    def read(self, reply: Any) -> Said: ...

    async def said(self, request: Prompt, tokens: int) -> Said:
        common = {"model": self.wishes.model, "temperature": 0}
        reply = await self.send(
            lambda: common | self.fields(request, min(tokens, self.most_tokens))
        )
        if reply.get("system_fingerprint") == "fp_ollama" or "timings" in reply:
            self.server = "llama.cpp" if "timings" in reply else "Ollama"
        return self.read(reply)

    async def answer(self, request: Prompt) -> Answer:
        if not isinstance(request, Generate):
            return _chances(await self.said(request, 1))
        if goes_on(request):
            return (await self.said(request, request.tokens)).text
        had_room = self.reasons or request.reasons
        said = await self.said(
            request, self.most_tokens if had_room else max(REPLY_TOKENS, request.tokens)
        )
        hidden = said.is_cut and not said.text.strip() and not request.may_be_blank
        if not had_room and (said.reasoned or shows_reasoning(said.text) or hidden):
            self.reasons = True
            return await self.answer(request)
        reply = reply_in(said.text)
        unmarked = self.ends_by_tag and not shows_reasoning(said.text)
        if reply is None or (had_room and said.is_cut and (unmarked or not reply.strip())):
            raise Failure(f"its reasoning did not end within {self.most_tokens} tokens", lasts=True)
        if not (reply.strip() or request.may_be_blank):
            raise Failure("the reply was empty", lasts=True)
        return reply


def _chances(said: Said) -> Answer:
    tokens: dict[str, float] = {}
    for token, logprob in said.top:
        if logprob is not None and logprob > PLACEHOLDER_BELOW:
            tokens[token] = tokens.get(token, 0.0) + math.exp(min(logprob, 1.0))
    if not (said.top or said.text or said.is_cut):
        raise Failure("the reply was empty", lasts=True)
    is_real = tokens and len(said.top) > 1 and sum(tokens.values()) <= 1.01
    if not is_real or said.reasoned or shows_reasoning(max(tokens, key=tokens.__getitem__)):
        raise Failure(NO_CHANCES, lasts=True)
    return tokens


def _first_top(tokens: Any) -> list[tuple[str, float | None]]:
    return (
        [(t["token"], t["logprob"]) for t in tokens[0].get("top_logprobs") or ()] if tokens else []
    )


def _text_of(parts: Iterable[Fields]) -> str:
    if any(part.get("type") == "refusal" for part in parts):
        raise Failure("the model refused", lasts=True)
    return "".join(p["text"] for p in parts if p.get("type") in ("text", "output_text"))


def _choice_in(reply: Any) -> Fields:
    choice = reply["choices"][0]
    if choice.get("finish_reason") == "content_filter" or (choice.get("message") or {}).get(
        "refusal"
    ):
        raise Failure("the model, or its filter, refused", lasts=True)
    return choice


def _counted_reasoning(reply: Fields) -> bool:
    usage = reply.get("usage") or {}
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}
    return bool(details.get("reasoning_tokens"))


class Completions(Writing):
    path = "/completions"

    def fields(self, request: Prompt, tokens: int) -> Fields:
        chances = {"logprobs": self.top_tokens(5)} if isinstance(request, NextToken) else {}
        return {"prompt": as_text(request.input), "max_tokens": tokens} | chances

    def read(self, reply: Any) -> Said:
        logprobs = (choice := _choice_in(reply)).get("logprobs") or {}
        # llama.cpp answers completions in the shape of chat.
        top = _first_top(logprobs.get("content")) or [
            *((logprobs.get("top_logprobs") or [{}])[0] or {}).items()
        ]
        return Said("" + choice["text"], choice.get("finish_reason") == "length", False, top)


class OllamaRaw(Writing):
    """Ollama's /v1/completions wraps a text in the chat template. This route does not."""

    path = "/api/generate"

    def fields(self, request: Prompt, tokens: int) -> Fields:
        fields = {"prompt": as_text(request.input), "raw": True, "stream": False}
        if isinstance(request, NextToken):
            fields |= {"logprobs": True, "top_logprobs": self.top_tokens(20)}
        return fields | {"options": {"temperature": 0, "num_predict": tokens, "repeat_penalty": 1}}

    def read(self, reply: Any) -> Said:
        is_cut, top = reply.get("done_reason") == "length", _first_top(reply.get("logprobs"))
        return Said("" + reply["response"], is_cut, bool(reply.get("thinking")), top)


class Chat(Writing):
    path = "/chat/completions"
    is_chat = True
    skips_reasoning = False
    """Asks the server's template for the start that replies without reasoning have in training."""
    text_part: ClassVar[str] = "text"

    def picture_part(self, address: str) -> Fields:
        return {"type": "image_url", "image_url": {"url": address}}

    def turns(self, request: Prompt) -> list[Fields]:
        turns = as_turns(request.input)
        turns = without_system_turn(turns) if "system role" in self.changes else turns
        if request.picture is None:
            return turns
        address = f"data:image/png;base64,{images.as_base64(request.picture)}"
        parts = [self.picture_part(address), {"type": self.text_part, "text": turns[-1]["content"]}]
        return [*turns[:-1], turns[-1] | {"content": parts}]

    def fields(self, request: Prompt, tokens: int) -> Fields:
        limit = "max_completion_tokens" if "max_tokens" in self.changes else "max_tokens"
        fields: Fields = {"messages": self.turns(request), limit: tokens}
        if isinstance(request, NextToken):
            fields |= {"logprobs": True, "top_logprobs": self.top_tokens(20)}
        if self.skips_reasoning:
            fields["chat_template_kwargs"] = {"enable_thinking": False}
        return fields

    def read(self, reply: Any) -> Said:
        message = (choice := _choice_in(reply)).get("message") or {}
        content = message.get("content") or ""
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        reasoned = message.get("reasoning_content") or message.get("reasoning")
        reasoned = reasoned or any(part.get("type") == "thinking" for part in parts)
        return Said(
            _text_of(parts),
            choice.get("finish_reason") == "length",
            bool(reasoned) or _counted_reasoning(reply),
            _first_top((choice.get("logprobs") or {}).get("content")),
        )


class Responses(Chat):
    path = "/responses"
    text_part = "input_text"

    def picture_part(self, address: str) -> Fields:
        return {"type": "input_image", "image_url": address}

    def fields(self, request: Prompt, tokens: int) -> Fields:
        # The queries lead to the marked rows, so the provider is asked not to keep them.
        fields: Fields = {"input": self.turns(request), "store": False}
        if isinstance(request, NextToken):
            fields["include"] = ["message.output_text.logprobs"]
            fields["top_logprobs"] = self.top_tokens(20)
        return fields | {"max_output_tokens": max(REPLY_TOKENS, tokens)}

    def read(self, reply: Any) -> Said:
        items = reply["output"]
        parts = [p for item in items if item.get("type") == "message" for p in item["content"]]
        reasoned = any(item.get("type") == "reasoning" for item in items)
        return Said(
            _text_of(parts),
            reply.get("status") == "incomplete",
            reasoned or _counted_reasoning(reply),
            _first_top(parts and parts[0].get("logprobs")),
        )
