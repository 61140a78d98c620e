"""`verify`: ask a suspect the key's queries, and score its answers."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from dip_hf.errors import DipError
from dip_hf.key import Key
from dip_hf.report import Report
from dip_hf.scoring import check_count, score
from dip_hf.suspects import as_suspect
from dip_hf.suspects.base import Question, Suspect
from dip_hf.suspects.prompted import Prompted, ReplyParser, check_template, fill
from dip_hf.suspects.recorded import Journal, Recorded
from dip_hf.tasks.base import Answer, ClassMap
from dip_hf.tasks.classification import folded

DEFAULT_QUERIES = 100


def question_of(key: Key, queries: int = DEFAULT_QUERIES) -> Question:
    settings, blueprint = key.settings, key.blueprint
    return Question(
        task=settings.task,
        mode=settings.mode,
        layout=settings.layout,
        classes=blueprint.outcomes.names if settings.task == "classification" else (),
        commitment=key.commitment,
        key_queries=len(blueprint.queries),
        queries=queries,
    )


def _parse_replies(
    key: Key, replies: Sequence[Answer], inputs: Sequence[Any], template: str, class_map: ClassMap
) -> list[Answer]:
    question = question_of(key)
    parse = ReplyParser(question, class_map)
    return [parse(r, fill(template, x, question)) for r, x in zip(replies, inputs, strict=True)]


def _ask(
    key: Key, suspect: Suspect, inputs: Sequence[Any], template: str | None, record: Path | None
) -> list[Answer]:
    question, journal = question_of(key, len(inputs)), None
    if template is not None:
        check_template(template, question)
        suspect = Prompted(suspect, template)
    if record is not None:
        header = {"commitment": key.commitment, "suspect": suspect.description}
        header |= {"identity": suspect.identity, "queries": str(len(inputs))}
        journal = Journal(record, header | {"prompt_template": template}, question)
    answers = dict(journal.known) if journal else {}
    if left := {number: item for number, item in enumerate(inputs) if number not in answers}:
        arriving = suspect.ask(left, question)
        with journal.open() if journal else nullcontext() as save:
            for number, answer in tqdm(arriving, "Asking", len(left), delay=2, leave=False):
                answers[number] = answer
                if save:
                    save(number, answer)
    return [answers.get(number) for number in range(len(inputs))]


def answers_to(key: Key, suspect: Any, inputs: Sequence[Any], template: str | None) -> list[Answer]:
    """Ask about any inputs of the key's kind, as `verify` does."""
    replies = _ask(key, as_suspect(suspect), inputs, template, None)
    return replies if template is None else _parse_replies(key, replies, inputs, template, {})


@dataclass(frozen=True)
class Transcript:
    """A suspect's raw answers to a key's first queries, and all else that the verdict rests on."""

    answers: Sequence[Answer]
    suspect: str
    looks: int
    class_map: ClassMap
    prompt_template: str | None

    def report(self, key: Key) -> Report:
        answers = self.answers
        if self.prompt_template is not None:
            inputs = key.inputs(len(answers))
            answers = _parse_replies(key, answers, inputs, self.prompt_template, self.class_map)
        report = score(
            key, answers, suspect=self.suspect, looks=self.looks, class_map=self.class_map
        )
        return replace(report, transcript=self)


def verify(
    key: Key,
    suspect: Any,
    *,
    queries: int | None = None,
    looks: int = 1,
    class_map: ClassMap | None = None,
    prompt_template: str | None = None,
    record: str | os.PathLike[str] | None = None,
) -> Report:
    """Test whether a suspect has learnt from the release that `key` belongs to.

    Args:
        suspect: a model name or folder, a loaded model, (model, tokenizer), a pipeline, an
            `Endpoint`, `Recorded` answers, or a function from a list of inputs to their answers.
        queries: how many to ask: 100 by default, and at most those that the key holds.
        looks: how many audits you run in all. The p-value is corrected for it.
        class_map: the suspect's class names mapped to the dataset's, or to None.
        prompt_template: makes a generative model classify, as in "Topic of: {text}".
        record: a file that gets each answer as it arrives. A second call resumes from it.
    """
    if not isinstance(key, Key):
        raise DipError("The first argument must be a Key: release.key, or Key.load(path).")
    check_count("queries", 1 if queries is None else queries)
    check_count("looks", looks)
    names = set(map(folded, key.blueprint.outcomes.names if class_map else ()))
    class_map = {str(k): v if v is None else str(v) for k, v in (class_map or {}).items()}
    if strays := [v for v in class_map.values() if v is not None and folded(v) not in names]:
        raise DipError(f"The class map leads to {strays}, and the key has no such class.")
    suspect = as_suspect(suspect)
    if isinstance(suspect, Recorded):
        prompt_template = prompt_template or suspect.prompt_template
        queries = queries or suspect.queries_asked(question_of(key), DEFAULT_QUERIES)
    inputs = key.inputs(queries or DEFAULT_QUERIES)
    answers = _ask(key, suspect, inputs, prompt_template, None if record is None else Path(record))
    transcript = Transcript(answers, suspect.description, int(looks), class_map, prompt_template)
    return transcript.report(key)
