"""`verify`: ask a suspect the key's queries, and score its answers."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from dip_hf.audit.doubts import doubt_about
from dip_hf.audit.looks import digest_of, looks_with, note_audit
from dip_hf.audit.reading import parse_replies
from dip_hf.audit.report import Report
from dip_hf.audit.scoring import score
from dip_hf.audit.transcript import Transcript, added_settings
from dip_hf.common import progress
from dip_hf.common.errors import DipError, check_count
from dip_hf.keys.key import Key
from dip_hf.suspects.base import Access, Losses, Scope, Suspect
from dip_hf.suspects.choice import as_suspect
from dip_hf.suspects.prompted import as_prompts
from dip_hf.suspects.recorded import Journal, Recorded
from dip_hf.tasks.base import Answer, ClassMap
from dip_hf.tasks.classification import folded
from dip_hf.tasks.requests import Input, Request, with_system_prompt


def _ask(
    suspect: Suspect, requests: Sequence[Request], scope: Scope, journal: Journal | None = None
) -> list[Answer]:
    answers = dict(journal.known) if journal else {}
    if left := {number: each for number, each in enumerate(requests) if number not in answers}:
        arriving = suspect.ask(left, scope)
        with journal.open() if journal else nullcontext() as save:
            for number, answer in progress.counted(arriving, "Asking", len(left)):
                answers[number] = answer
                if save:
                    save(number, answer)
    return [answers.get(number) for number in range(len(requests))]


def answers_to(
    key: Key, suspect: object, inputs: Sequence[Input], template: str | None
) -> list[Answer]:
    """Ask about any inputs of the key's kind, as `verify` does."""
    kind, task = key.kind, key.blueprint.task
    requests = [kind.request(each, task) for each in inputs]
    scope = Scope(key.commitment, len(requests), len(requests))
    if template is None:
        return _ask(as_suspect(suspect), requests, scope)
    replies = _ask(as_suspect(suspect), as_prompts(template, requests), scope)
    return parse_replies(key, replies, requests, template, {})


def _access(key: Key, suspect: Suspect, template: str | None) -> Access:
    if isinstance(suspect, Losses):
        if template is not None:
            raise DipError("Losses take no prompt template.")
        return "losses"
    if key.blueprint.pool is None or template is not None:
        return "answers"
    return suspect.access(next(key.blueprint.pool.loss_requests(key.kind)))


def transcript_of(
    key: Key,
    suspect: Any,
    *,
    queries: int | None = None,
    class_map: ClassMap | None = None,
    prompt_template: str | None = None,
    system_prompt: str | None = None,
    record: str | os.PathLike[str] | None = None,
) -> Transcript:
    if not isinstance(key, Key):
        raise DipError("The first argument must be a Key: release.key, or Key.load(path).")
    check_count("queries", 1 if queries is None else queries)
    names = set(map(folded, key.blueprint.outcomes.names if class_map else ()))
    class_map = {str(k): v if v is None else str(v) for k, v in (class_map or {}).items()}
    if strays := [v for v in class_map.values() if v is not None and folded(v) not in names]:
        raise DipError(f"The class map leads to {strays}, and the key has no such class.")
    suspect = as_suspect(suspect)
    if isinstance(suspect, Recorded):
        prompt_template = prompt_template or suspect.prompt_template
    access = _access(key, suspect, prompt_template)
    losses, held = access == "losses", key.query_count(losses=access != "answers")
    if isinstance(suspect, Recorded):
        usual = min(key.usual_queries, held)
        queries = queries or suspect.queries_asked(Scope(key.commitment, held, usual))
    requests = key.requests(min(queries or key.usual_queries, held), losses=losses)
    scope, journal = Scope(key.commitment, held, len(requests)), None
    added = added_settings(system_prompt, suspect.settings)
    if isinstance(suspect, Recorded):
        added = suspect.added | added
    if record is not None:
        header = {"commitment": key.commitment, "suspect": suspect.description}
        header |= {"identity": suspect.identity, "queries": str(len(requests))}
        more: dict[str, Any] = {"prompt_template": prompt_template} | (
            {"losses": True} if losses else {}
        )
        more |= {"added": added} if added else {}
        journal = Journal(Path(record), header | more, scope)
    if prompt_template is not None and not isinstance(suspect, Recorded):
        requests = as_prompts(prompt_template, requests)
    if system_prompt and not isinstance(suspect, Recorded):
        requests = [with_system_prompt(each, system_prompt) for each in requests]
    answers = _ask(suspect, requests, scope, journal)
    return Transcript(
        answers,
        suspect.description,
        1,
        class_map,
        prompt_template,
        losses,
        added=added,
        failure=suspect.failure if None in answers else None,
        doubt=suspect.doubt or doubt_about(requests, answers),
    )


def counted(key: Key, told: Transcript, looks: int | None, keys_tried: int = 1) -> Report:
    """The report, corrected for the audits on record, which it joins."""
    report = score(key, replace(told, looks=int(looks or 1) * keys_tried))
    digest = digest_of(*((fold.score, fold.null.tobytes()) for fold in report.folds.values()))
    if looks is None and (recorded := looks_with(key, digest, keys_tried)) > report.looks:
        report = score(key, replace(told, looks=recorded))
    if report.folds:
        note_audit(
            key, digest, keys_tried, time=report.time, suspect=told.suspect, verdict=report.verdict
        )
    return report


def verify(
    key: Key,
    suspect: Any,
    *,
    queries: int | None = None,
    looks: int | None = None,
    class_map: ClassMap | None = None,
    prompt_template: str | None = None,
    system_prompt: str | None = None,
    record: str | os.PathLike[str] | None = None,
) -> Report:
    """Test whether a suspect has learnt from the release that `key` belongs to.

    Args:
        suspect: a model name or folder, a loaded model, (model, tokenizer), a pipeline, an
            `Endpoint`, `Recorded` answers, `Losses`, or a function from inputs to their answers.
        queries: how many to ask. Any but the key's usual number raises the p-value.
        looks: how many audits you run in all; by default, those recorded beside the key's file.
        class_map: the suspect's class names mapped to the dataset's, or to None. It is seldom
            needed, since they are matched from the answers to unmarked inputs.
        prompt_template: makes a generative model classify, as in "Topic of: {text}".
        system_prompt: for a chat model, in place of any that the dataset has.
        record: a file that gets each answer as it arrives. A second call resumes from it.
    """
    check_count("looks", 1 if looks is None else looks)
    told = transcript_of(
        key,
        suspect,
        queries=queries,
        class_map=class_map,
        prompt_template=prompt_template,
        system_prompt=system_prompt,
        record=record,
    )
    return counted(key, told, looks)
