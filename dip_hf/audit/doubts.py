"""Signs that a suspect could not do what it was asked. None of them looks at a target."""

import re
from collections.abc import Sequence

from dip_hf.common.words import any_words
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import Classify, Generate, Request, as_text

FEWEST_JUDGED, NEARLY_ALL = 20, 0.9
_TEMPLATE_TOKEN = re.compile(
    r"<\|(im_start|start_header_id|start|user)\|>|<start_of_turn>|\[INST\]"
)
_ADVICE = "It may have been asked in the wrong way, or be for another task"


def doubt_about(requests: Sequence[Request], answers: Sequence[Answer]) -> str | None:
    """A classifier is judged by its controls instead."""
    given = [pair for pair in zip(requests, answers, strict=True) if pair[1] is not None]
    if len(given) < FEWEST_JUDGED or (isinstance(first := requests[0], Classify) and first.classes):
        return None
    if all(answer == given[0][1] for _, answer in given):
        return f"the suspect gave one and the same answer to every input. {_ADVICE}"
    texts = [(r, a) for r, a in given if isinstance(r, Generate) and isinstance(a, str)]
    for sign, what in (
        (_says_nothing, "no words of their own"),
        (_is_raw, "a chat template's tokens"),
    ):
        if texts and sum(sign(*each) for each in texts) >= NEARLY_ALL * len(texts):
            return f"nearly all of the suspect's replies have {what}. {_ADVICE}"
    return None


def _says_nothing(request: Generate, reply: str) -> bool:
    return any_words(reply) in ([], any_words(as_text(request.input)))


def _is_raw(request: Generate, reply: str) -> bool:
    return bool(_TEMPLATE_TOKEN.match(reply.lstrip()))
