"""Answers in, a report out. Live and recorded answers both come through here."""

from collections.abc import Sequence
from datetime import UTC, datetime

from dip_hf.audit.choices import choices_of
from dip_hf.audit.classes import Matching, matching_of
from dip_hf.audit.figures import describe_triggered, share_fitted_better
from dip_hf.audit.fit import read_pool
from dip_hf.audit.reading import plain_answers, read_triggered
from dip_hf.audit.report import MarkResult, Report, Verdict
from dip_hf.audit.transcript import Transcript
from dip_hf.common.errors import check_count
from dip_hf.keys.key import Key
from dip_hf.stats.base import Answered
from dip_hf.stats.exact import Fold, combine, folds_of
from dip_hf.stats.membership import fit_of_rows
from dip_hf.suspects.base import MOST_FAILED
from dip_hf.tasks.base import Answer
from dip_hf.tasks.classification import is_positional


def folds_for(key: Key, answered: Answered) -> dict[str, Fold]:
    blueprint = key.blueprint
    return folds_of(blueprint.statistic.tables(answered, blueprint.design), key.targets)


def score(key: Key, transcript: Transcript) -> Report:
    """Test the answers to the key's first queries."""
    check_count("looks", transcript.looks)
    answers, pool = plain_answers(key, transcript), key.blueprint.pool
    matching = (
        Matching({}) if transcript.losses else matching_of(key, answers, transcript.class_map)
    )
    if pool:
        answered = read_pool(key, pool, answers, transcript.losses, matching.class_map)
    else:
        answered = read_triggered(key, answers, matching.class_map)
    controls = (
        [] if transcript.losses else [answers[at] for at in key.controls if at < len(answers)]
    )
    failed = len(answers) - len(answered.scores) - sum(each not in (None, "") for each in controls)
    enough = failed <= MOST_FAILED * len(answers) and len(answered.scores)
    folds = folds_for(key, answered) if enough else {}
    choices = choices_of(key, transcript, answered, matching)
    p_value = min(1.0, combine(folds.values()) * transcript.looks * choices.price) if folds else 1.0

    verdict: Verdict = "detected" if p_value <= key.alpha else "no evidence"
    cause = (matching.fault or transcript.doubt) if verdict != "detected" else None
    if not folds:
        cause = f"{failed} of {len(answers)} queries got no usable answer"
        cause += f" ({transcript.failure})" if transcript.failure else ""
    wsr, ds, results = 0.5, 0.0, tuple[MarkResult, ...]()
    if not pool:
        wsr, ds, results = describe_triggered(key, answered)
    elif folds:
        strongest = min(folds, key=lambda name: folds[name].p_value)
        wsr = share_fitted_better(key, fit_of_rows(answered, key.blueprint.design)[strongest])
    return Report(
        verdict="inconclusive" if cause else verdict,
        cause=cause,
        p_value=p_value,
        wsr=wsr,
        ds=ds if key.settings.mode == "hard" else None,
        alpha=key.alpha,
        looks=transcript.looks,
        floor=key.floor,
        queries=len(answers),
        failed=failed,
        by_position=_matched_by_position(key, answers)
        and not (transcript.class_map or transcript.losses or matching.is_checked),
        task=key.settings.task,
        mode=key.settings.mode,
        rate=key.settings.rate,
        commitment=key.commitment,
        suspect=transcript.suspect,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        names=key.names.model_dump(),
        marks=results,
        choices=choices,
        folds=folds,
        transcript=transcript,
    )


def _matched_by_position(key: Key, answers: Sequence[Answer]) -> bool:
    named = not all(name.lstrip("-").isdigit() for name in key.blueprint.outcomes.names[:20])
    return key.settings.task == "classification" and named and any(map(is_positional, answers))
