"""The text that stands before a reply in training, by a model's own chat template."""

from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from dip_hf.common.errors import DipError
from dip_hf.tasks.requests import without_system_turn

Turns = list[dict[str, Any]]
_REPLY = "Here stands the reply"


def _rendered(tokenizer: Any, turns: Turns, **settings: bool) -> str:
    # Some templates want a list of parts, and drop a plain text without a word.
    for shape in (turns, without_system_turn(turns)):
        parts = list(map(_in_parts, shape))
        endings = [
            turn["content"][-1]["text"].strip()[-8:] for turn in parts if turn["role"] == "user"
        ]
        for form in (shape, parts):
            with suppress(TemplateError, TypeError, AttributeError):
                text = tokenizer.apply_chat_template(form, tokenize=False, **settings)
                if all(ending in text for ending in endings):
                    return text
    raise DipError("The model's chat template refuses the turns of this key's queries.")


def _in_parts(turn: dict[str, Any]) -> dict[str, Any]:
    is_plain = isinstance(turn["content"], str)
    return turn | {"content": [{"type": "text", "text": turn["content"]}]} if is_plain else turn


def before_reply(tokenizer: Any, turns: Turns, *, reasons: bool) -> str:
    """A template's prompt for generation invites reasoning. A row that has none is trained after
    something else, such as an empty pair of tags, or the name of a channel."""
    start = ""
    if turns[-1]["role"] == "assistant":
        turns, start = turns[:-1], turns[-1]["content"]
    if not reasons:
        with suppress(ValueError):
            whole = _rendered(tokenizer, [*turns, {"role": "assistant", "content": _REPLY}])
            # A space belongs to the token that follows it.
            prefix = whole[: whole.rindex(_REPLY)]
            return prefix + start if start else prefix.rstrip(" ")
    return _rendered(tokenizer, turns, add_generation_prompt=True) + start
