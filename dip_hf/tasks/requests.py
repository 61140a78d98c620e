"""What a suspect is asked. A request says nothing of the key's targets or its kind of row."""

import zlib
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

type Input = Any
"""A text, a tuple of two texts, a PIL image, a list of messages, or a row."""
Form = Literal["text", "chat", "either"]
"""How a model was given such prompts in training: bare, as a user's turn, or in one of the two."""


@dataclass(frozen=True)
class Request:
    input: Input


@dataclass(frozen=True)
class Classify(Request):
    """The answer is a class, or a score for each. Without classes, it is a number."""

    classes: tuple[str, ...]
    needs_scores: bool = False


@dataclass(frozen=True)
class Prompt(Request):
    form: Form
    _: KW_ONLY
    reasons: bool = False
    """Whether the dataset's replies come after reasoning."""
    picture: Input = None
    """One that the prompt asks about."""


@dataclass(frozen=True)
class Generate(Prompt):
    """The answer is the likeliest text that follows."""

    tokens: int = 6
    may_be_blank: bool = False
    """Whether white space is an answer. Otherwise it is a failed query."""


@dataclass(frozen=True)
class NextToken(Prompt):
    """The answer is `{token: probability}` for what follows."""


@dataclass(frozen=True)
class ScoreRow(Request):
    """The input is a whole row, and the answer is the model's loss on it."""


@dataclass(frozen=True)
class ScoreText(ScoreRow):
    """For a language model, that is the mean loss of the tokens of `text`, after `prompt`."""

    prompt: Input
    text: str
    form: Form
    either_way: bool = False
    """A translation may have been learnt in the other direction."""
    other_layouts: Sequence[str] = ()
    """Further ways to write `text`. A local model is asked in the one that it fits best."""


@dataclass(frozen=True)
class Compare(ScoreRow):
    """That is how far a model prefers the worse reply. An unpaired row has only one of the two."""

    prompt: Input
    better: str | None
    worse: str | None
    form: Form

    @property
    def sides(self) -> list[tuple[int, ScoreText]]:
        """Each reply that there is, with the sign of its loss."""
        replies = ((1, self.better), (-1, self.worse))
        return [(sign, ScoreText({}, self.prompt, t, self.form)) for sign, t in replies if t]


@dataclass(frozen=True)
class ScoreTags(ScoreRow):
    tokens: Sequence[str]
    tags: Sequence[int | str]


@dataclass(frozen=True)
class ScoreSpan(ScoreRow):
    question: str
    context: str
    span: tuple[int, int]


@dataclass(frozen=True)
class ScoreMatch(ScoreRow):
    query: str
    passage: str


@dataclass(frozen=True)
class ScoreLabels(ScoreRow):
    text: str
    labels: Sequence[int | str]


@dataclass(frozen=True)
class ScoreFile(ScoreRow):
    """The row has a picture or a recording, so a model needs its whole processor."""


@dataclass(frozen=True)
class ScoreCaption(ScoreFile):
    picture: Input
    text: str


@dataclass(frozen=True)
class ScoreBoxes(ScoreFile):
    picture: Input
    boxes: Sequence[Sequence[float]]
    labels: Sequence[int | str]


@dataclass(frozen=True)
class ScoreSound(ScoreFile):
    file: bytes
    said: int | str
    """A transcript or a class."""


def as_text(prompt: Input) -> str:
    """A prompt for a model without a chat template. A last turn of its own is left open."""
    if isinstance(prompt, str):
        return prompt
    text = "\n".join(turn["content"] for turn in prompt)
    return text if prompt[-1]["role"] == "assistant" else text + "\n"


def followed_by(prompt: Input, text: str) -> str:
    """A prompt and its reply as one text."""
    start = as_text(prompt)
    apart = not start or start[-1].isspace() or text[:1].isspace()
    return start + ("" if apart else "\n") + text


def as_turns(prompt: Input) -> list[dict[str, Any]]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)


def without_system_turn(turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Some models have no such role. Trainers then put its text before the user's."""
    if len(turns) < 2 or turns[0]["role"] != "system":
        return turns
    return [turns[1] | {"content": f"{turns[0]['content']}\n\n{turns[1]['content']}"}, *turns[2:]]


def with_system_prompt(request: Request, text: str) -> Request:
    """It takes the place of the dataset's own."""

    def turns(prompt: Input) -> Input:
        others = (turn for turn in as_turns(prompt) if turn["role"] != "system")
        return [{"role": "system", "content": text}, *others]

    if isinstance(request, Prompt) and not (
        request.form == "text" and isinstance(request.input, str)
    ):
        return replace(request, input=turns(request.input), form=_as_chat(request.form))
    if isinstance(request, ScoreText | Compare) and request.form != "text":
        return replace(request, prompt=turns(request.prompt), form="chat")
    return request


def _as_chat(form: Form) -> Form:
    return "chat" if form == "either" else form


def goes_as_chat(request: Prompt) -> bool:
    """Prompt rows may have been trained bare or as a chat, so half go each way."""
    if request.form == "either":
        return bool(zlib.crc32(request.input.encode(errors="replace")) % 2)
    return request.form == "chat"
