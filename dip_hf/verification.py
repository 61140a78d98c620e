"""`verify`: ask a suspect the key's queries, and score its answers."""

from typing import Any

from dip_hf.errors import DipError
from dip_hf.key import Key
from dip_hf.report import Report
from dip_hf.scoring import check_count, score
from dip_hf.suspects import as_suspect
from dip_hf.suspects.base import Question
from dip_hf.suspects.prompted import Prompted, ReplyParser, fill
from dip_hf.tasks.base import ClassMap


def question_of(key: Key) -> Question:
    settings = key.settings
    classes = key.blueprint.outcomes.names if settings.task == "classification" else ()
    return Question(settings.task, settings.mode, settings.layout, classes)


def verify(key: Key, suspect: Any, *, queries: int = 100, looks: int = 1, class_map: ClassMap | None = None, prompt_template: str | None = None) -> Report:
    check_count("queries", queries)
    suspect = as_suspect(suspect)
    inputs = dict(enumerate(key.inputs(queries)))
    answers = dict((Prompted(suspect, prompt_template) if prompt_template else suspect).ask(inputs, question_of(key)))
    if prompt_template:
        answers = {n: ReplyParser(question_of(key), class_map or {})(a, fill(prompt_template, inputs[n], question_of(key))) for n, a in answers.items()}
    return score(key, [answers[n] for n in inputs], suspect=suspect.description, looks=looks, class_map=class_map)
