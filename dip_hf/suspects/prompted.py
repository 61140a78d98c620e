"""Use a generative model as a classifier or regressor, through a prompt template."""

import re
from collections.abc import Iterable, Mapping, Sequence

from dip_hf.common.errors import DipError
from dip_hf.suspects.base import Answers, Scope, Suspect
from dip_hf.tasks.base import Answer, ClassMap, token_chances
from dip_hf.tasks.requests import Classify, Generate, NextToken, Request

REPLY_TOKENS = 24
_FIELD = re.compile(r"\{(text|text_pair|classes)\}")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def _fill(template: str, request: Request) -> str:
    """Unlike `str.format`, this leaves other braces alone and reads nothing from the input."""
    if not (isinstance(request, Classify) and isinstance(request.input, str | tuple)):
        raise DipError("A prompt template is for a text classification or regression key.")
    text, pair = (request.input, "") if isinstance(request.input, str) else request.input
    values = {"text": text, "text_pair": pair, "classes": ", ".join(request.classes)}
    return _FIELD.sub(lambda match: values[match[1]], template)


def filled(template: str, requests: Iterable[Request]) -> list[str]:
    """The prompt for each request."""
    if "{text}" not in template:
        raise DipError("The prompt template must contain {text}, where the input goes.")
    return [_fill(template, request) for request in requests]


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


class Prompted(Suspect):
    """Yields the raw replies, so that they can be saved. `ReplyParser` reads them."""

    def __init__(self, suspect: Suspect, template: str) -> None:
        self.suspect, self.template, self.description = suspect, template, suspect.description

    @property
    def identity(self) -> str:
        return self.suspect.identity

    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        prompts = zip(requests, filled(self.template, requests.values()), strict=True)
        first = next(iter(requests.values()))
        soft = isinstance(first, Classify) and first.needs_scores
        asked = {
            n: NextToken(p, "chat") if soft else Generate(p, "chat", REPLY_TOKENS)
            for n, p in prompts
        }
        return self.suspect.ask(asked, scope)
