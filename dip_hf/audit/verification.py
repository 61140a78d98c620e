"""`verify`: ask a suspect the key's queries, and score its answers."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from dip_hf.audit.reading import parse_replies
from dip_hf.audit.report import Report
from dip_hf.audit.scoring import score
from dip_hf.audit.transcript import Transcript
from dip_hf.common.errors import DipError, check_count
from dip_hf.keys.key import Key
from dip_hf.suspects.base import Scope, Suspect
from dip_hf.suspects.choice import as_suspect
from dip_hf.suspects.prompted import Prompted
from dip_hf.suspects.recorded import Journal, Recorded
from dip_hf.tasks.base import Answer, ClassMap
from dip_hf.tasks.classification import folded
from dip_hf.tasks.requests import Input

DEFAULT_QUERIES = 100


def _scope(key: Key, queries: int = DEFAULT_QUERIES) -> Scope:
    return Scope(key.commitment, len(key.blueprint.queries), queries)


def _ask(
    key: Key, suspect: Suspect, inputs: Sequence[Input], template: str | None, record: Path | None
) -> list[Answer]:
    requests, scope, journal = key.requests(inputs), _scope(key, len(inputs)), None
    if template is not None:
        suspect = Prompted(suspect, template)
    if record is not None:
        header = {"commitment": key.commitment, "suspect": suspect.description}
        header |= {"identity": suspect.identity, "queries": str(len(inputs))}
        journal = Journal(record, header | {"prompt_template": template}, scope)
    answers = dict(journal.known) if journal else {}
    if left := {number: each for number, each in enumerate(requests) if number not in answers}:
        arriving = suspect.ask(left, scope)
        with journal.open() if journal else nullcontext() as save:
            for number, answer in tqdm(arriving, "Asking", len(left), delay=2, leave=False):
                answers[number] = answer
                if save:
                    save(number, answer)
    return [answers.get(number) for number in range(len(inputs))]


def answers_to(
    key: Key, suspect: Any, inputs: Sequence[Input], template: str | None
) -> list[Answer]:
    """Ask about any inputs of the key's kind, as `verify` does."""
    replies = _ask(key, as_suspect(suspect), inputs, template, None)
    return replies if template is None else parse_replies(key, replies, inputs, template, {})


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
        queries = queries or suspect.queries_asked(_scope(key), DEFAULT_QUERIES)
    inputs = key.inputs(queries or DEFAULT_QUERIES)
    answers = _ask(key, suspect, inputs, prompt_template, None if record is None else Path(record))
    transcript = Transcript(answers, suspect.description, int(looks), class_map, prompt_template)
    return score(key, transcript)
