"""From a suspect's raw answers to rows of scores. Nothing here looks at a target."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dip_hf.audit.transcript import Transcript
from dip_hf.keys.blueprint import CONTROL
from dip_hf.keys.key import Key
from dip_hf.stats.base import Answered
from dip_hf.suspects.prompted import ReplyParser, filled
from dip_hf.tasks.base import Answer, ClassMap
from dip_hf.tasks.generation import Generation
from dip_hf.tasks.requests import Request


def parse_replies(
    key: Key,
    replies: Sequence[Answer],
    requests: Sequence[Request],
    template: str,
    class_map: ClassMap,
) -> list[Answer]:
    """The classes or numbers that a generative model gave in its replies."""
    prompts = filled(template, requests)
    classes = key.blueprint.outcomes.names if key.settings.task == "classification" else ()
    return list(map(ReplyParser(classes, class_map), replies, prompts, strict=True))


def plain_answers(key: Key, transcript: Transcript) -> Sequence[Answer]:
    """The answers without the prompt template, or the prompt that some models repeat."""
    answers, template = transcript.answers, transcript.prompt_template
    if template is not None:
        return parse_replies(
            key, answers, key.requests(len(answers)), template, transcript.class_map
        )
    if isinstance(task := key.blueprint.task, Generation) and key.blueprint.pool is None:
        return list(
            map(partial(_without_prompt, task), answers, key.inputs(len(answers)), strict=True)
        )
    return answers


def _without_prompt(task: Generation, answer: Answer, prompt: str | list[dict[str, str]]) -> Answer:
    if not isinstance(answer, str):
        return answer
    # By words, because decoding often changes the spaces and case of an echo.
    words = task.words(prompt if isinstance(prompt, str) else prompt[-1]["content"])
    said = f" {' '.join(task.words(answer))} "
    _, echoed, reply = said.partition(f" {' '.join(words)} ")
    # A bare echo is an answer without a target, not a failed query.
    return reply + "." if echoed and words else answer


def read_triggered(key: Key, answers: Sequence[Answer], class_map: ClassMap) -> Answered:
    scores = key.blueprint.task.read(answers, class_map)
    asked = np.array([(q.mark, q.probe) for q in key.blueprint.queries[: len(answers)]])
    answered = ~np.isnan(scores[:, 0]) & (asked[:, 0] != CONTROL)
    return Answered(scores if answered.all() else scores[answered], *asked[answered].T)
