"""Routes that give a language model's loss on a text."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from dip_hf.suspects.hosted.connection import Failure
from dip_hf.suspects.hosted.route import Fields, Route
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import Compare, ScoreText, as_turns, followed_by

LEAST_LOGPROB = -30.0
# llama.cpp writes the text token by token, which takes much longer than reading it.
MOST_FORCED_TOKENS = 96

Chances = list[tuple[str, float | None]]


class Scoring(Route):
    @abstractmethod
    async def chances(self, request: ScoreText) -> Iterable[float | None]:
        """The log-probability of each token of the text."""

    async def answer(self, request: ScoreText | Compare) -> Answer:
        total = 0.0
        for sign, side in request.sides if isinstance(request, Compare) else [(1, request)]:
            found = [max(c, LEAST_LOGPROB) for c in await self.chances(side) if c is not None]
            if not found:
                raise Failure("it gives no log-probabilities for a given text", lasts=True)
            total -= sign * sum(found) / len(found)
        return total


def _of_ending(tokens: Chances, text: str) -> Iterable[float | None]:
    """The text is counted from the end, past any start token."""
    left = len(text)
    for token, chance in reversed(tokens):
        if left > 0:
            yield chance
        left -= len(token)


class Echo(Scoring):
    """With `echo`, the log-probabilities of the prompt's own tokens come before the new one's."""

    path = "/completions"

    async def chances(self, request: ScoreText) -> Iterable[float | None]:
        fields: Fields = {
            "model": self.wishes.model,
            "prompt": followed_by(request.prompt, request.text),
        }
        fields |= {"echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
        echoed = (await self.send(lambda: fields))["choices"][0].get("logprobs") or {}
        pairs = zip(echoed.get("tokens") or (), echoed.get("token_logprobs") or (), strict=True)
        return _of_ending(list(pairs)[:-1], request.text)


class ChatPrompt(Scoring):
    """vLLM scores a chat whose last turn is left open, within the model's own template."""

    path = "/chat/completions"
    is_chat = True

    async def chances(self, request: ScoreText) -> Iterable[float | None]:
        turns = [*as_turns(request.prompt), {"role": "assistant", "content": request.text}]
        fields = {"model": self.wishes.model, "messages": turns, "max_tokens": 1}
        fields |= {"add_generation_prompt": False, "continue_final_message": True}
        reply = await self.send(lambda: fields | {"prompt_logprobs": 0})
        own = [next(iter(each.values())) for each in reply.get("prompt_logprobs") or () if each]
        return _of_ending([(t["decoded_token"], t["logprob"]) for t in own], request.text)


class _Step(NamedTuple):
    rule: str
    text: str
    most_tokens: int


def _steps(tokens: list[Fields]) -> Iterator[_Step]:
    """A rule for a token that is part of a character stops the server, so those are spelt out."""
    for is_whole, run in groupby(tokens, lambda token: isinstance(token["piece"], str)):
        if is_whole:
            yield from (_Step(f"<[{int(token['id'])}]>", token["piece"], 1) for token in run)
        elif text := bytes([*token["piece"] for token in run]).decode(errors="ignore"):
            spelt = "".join(f"\\U{ord(character):08X}" for character in text)
            yield _Step(f'"{spelt}"', text, len(text.encode()))


class Forced(Scoring):
    """llama.cpp ignores `echo`. A grammar makes it write the text, and it tells the chances."""

    path = "/completion"

    async def start(self, request: ScoreText) -> tuple[str, str]:
        """The prompt, and the text with any space before it."""
        whole = followed_by(request.prompt, request.text)
        # Nothing predicts the very first word.
        start = whole[: len(whole) - len(request.text)].rstrip(" ") or whole[: whole.find(" ", 1)]
        return start, whole[len(start) :]

    async def chances(self, request: ScoreText) -> Iterable[float | None]:
        (prompt, text), named = await self.start(request), {"model": self.wishes.model}
        # A control token or a NUL in a grammar stops the server.
        plain = {"content": text.replace("\0", ""), "parse_special": False, "with_pieces": True}
        found = await self.post(f"{self.base}/tokenize", named | plain)
        steps = list(_steps(found["tokens"][:MOST_FORCED_TOKENS]))
        if not steps:
            return []
        fields: Fields = named | {
            "prompt": prompt,
            "grammar": "root ::= " + " ".join(step.rule for step in steps),
            "n_predict": sum(step.most_tokens for step in steps),
        }
        reply = await self.send(lambda: fields | {"n_probs": 1, "temperature": 0})
        if reply.get("content") != "".join(step.text for step in steps):
            return []
        return [t["logprob"] for t in reply.get("completion_probabilities") or () if t["token"]]


class ForcedChat(Forced):
    is_chat = True

    async def start(self, request: ScoreText) -> tuple[str, str]:
        chat: Fields = {"model": self.wishes.model, "messages": as_turns(request.prompt)}
        chat["chat_template_kwargs"] = {"enable_thinking": False}
        return (await self.post(f"{self.base}/apply-template", chat))["prompt"], request.text
