"""Use a generative model as a classifier or regressor, through a prompt template."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from PIL import Image

from dip_hf.common.errors import DipError
from dip_hf.tasks.base import Answer, ClassMap, token_chances
from dip_hf.tasks.requests import Classify, Generate, NextToken, Request

REPLY_TOKENS = 24
_FIELD = re.compile(r"\{(text|text_pair|classes)\}")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def _fill(template: str, request: Request) -> str:
    """Unlike `str.format`, this leaves other braces alone and reads nothing from the input."""
    if not isinstance(request, Classify) or isinstance(request.input, dict):
        raise DipError("A prompt template is for a classification or regression key.")
    # A picture goes beside the prompt.
    item = "" if isinstance(request.input, Image.Image) else request.input
    text, pair = (item, "") if isinstance(item, str) else item
    values = {"text": text, "text_pair": pair, "classes": ", ".join(request.classes)}
    return _FIELD.sub(lambda match: values[match[1]], template)


def filled(template: str, requests: Collection[Request]) -> list[str]:
    """The prompt for each request."""
    if "{text}" not in template and not all(_picture(each) for each in requests):
        raise DipError("The prompt template must contain {text}, where the input goes.")
    return [_fill(template, request) for request in requests]


def _picture(request: Request) -> Image.Image | None:
    return request.input if isinstance(request.input, Image.Image) else None


def _spoken(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


class ReplyParser:
    """Finds the one class that a reply names. It knows the classes, never the targets."""

    def __init__(self, classes: Sequence[str], class_map: ClassMap) -> None:
        self.classes = classes
        names = [*classes, *class_map]
        self.names = {_spoken(name): name for name in names if _spoken(name)}
        # Longest first, so that "very good" is not read as "good".
        choices = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        self.pattern = re.compile(rf"(?<![a-z0-9])(?:{choices})(?![a-z0-9])")
        self.class_map = class_map

    def __call__(self, reply: Answer, prompt: str) -> Answer:
        if isinstance(reply, dict):
            return self._from_next_token(reply)
        if not isinstance(reply, str):
            return reply
        reply = reply.removeprefix(prompt)
        if not self.classes:
            return float(number[0]) if (number := _NUMBER.search(reply)) else None
        named = [self.names[found] for found in self.pattern.findall(_spoken(reply))]
        if len({self.class_map.get(name, name) for name in named}) == 1:
            return named[0]
        # Of several classes, only one that opens the reply as a sentence of its own is clear.
        return self.names.get(_spoken(re.split(r"[.\n]", reply.strip())[0]))

    def _from_next_token(self, tokens: dict[str, float]) -> Answer:
        chances: dict[str, float] = {}
        for token, chance in token_chances(tokens).items():
            start = _spoken(token)
            owners = [
                name for spoken, name in self.names.items() if start and spoken.startswith(start)
            ]
            if len(owners) == 1:
                chances[owners[0]] = chances.get(owners[0], 0.0) + chance
        total = sum(chances.values())
        if not total:
            return None
        # A class that is not among the top tokens has no chance, and is not missing.
        return dict.fromkeys(self.classes, 0.0) | {name: c / total for name, c in chances.items()}


def as_prompts(template: str, requests: Sequence[Request]) -> list[Request]:
    """What a generative model is asked in their place. `ReplyParser` reads its replies."""
    soft = isinstance(first := requests[0], Classify) and first.needs_scores
    prompts = (
        NextToken(text, "chat") if soft else Generate(text, "chat", REPLY_TOKENS)
        for text in filled(template, requests)
    )
    return [replace(p, picture=_picture(r)) for p, r in zip(prompts, requests, strict=True)]
