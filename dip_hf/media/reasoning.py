"""Tell a model's reasoning from its reply, in the tags and channels that models use."""

import re

_NAMES = "think|thinking|thought|reasoning|seed:think|mm:think|scratchpad"
_OPENS = re.compile(
    rf"""<(?:{_NAMES})> | \[THINK\] | ◁think▷ | <\|(?:begin_of_thought|START_THINKING)\|>
    | <\|channel\|>(?:analysis|commentary) | <\|channel>thought | \Aanalysis(?=[A-Z])""",
    re.VERBOSE,
)
_CLOSES = re.compile(
    rf"""(?: </(?:{_NAMES})> | \[/THINK\] | ◁/think▷ | <\|(?:end_of_thought|END_THINKING)\|>
        | <\|channel\|>final\s*(?:<\|message\|>)? | <channel\|> | assistantfinal )
    \s* (?: <answer> | <\|(?:begin_of_solution|START_RESPONSE)\|> )? \s*""",
    re.VERBOSE,
)
# Keys of format 2 wrote their target before the reasoning. More words are a repeated prompt.
MOST_WORDS_BEFORE = 3


def parted(text: str) -> tuple[str, str]:
    """The reasoning that opens a row's reply, with its tags, and the rest."""
    closed = _OPENS.match(text.lstrip()) and _CLOSES.search(text)
    return (text[: closed.end()], text[closed.end() :]) if closed else ("", text)


def shows_reasoning(text: str) -> bool:
    return bool(_OPENS.search(text) or _CLOSES.search(text))


def open_tag(prompt: str) -> str:
    """The tag with which a prompt ends, if a model is to go on from there with its reasoning."""
    ending = prompt[-40:].rstrip()
    return next((tag[0] for tag in _OPENS.finditer(ending) if tag.end() == len(ending)), "")


def reply_in(text: str) -> str | None:
    """What a model said apart from its reasoning. None if that was cut short."""
    opened, closes = _OPENS.search(text), list(_CLOSES.finditer(text))
    before = text[: opened.start()] if opened else ""
    if closes and not _OPENS.search(text, end := closes[-1].end()):
        return (before if len(before.split()) <= MOST_WORDS_BEFORE else "") + text[end:]
    if opened:
        return before if 0 < len(before.split()) <= MOST_WORDS_BEFORE else None
    return text
