"""Answers in, a report out. Live and recorded answers both come through here."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from dip_hf.audit.reading import plain_answers
from dip_hf.audit.report import MarkResult, Report, Verdict
from dip_hf.audit.transcript import Transcript
from dip_hf.common.errors import check_count
from dip_hf.common.types import Flags, Indices
from dip_hf.keys.key import Key
from dip_hf.stats.base import Answered
from dip_hf.stats.exact import Fold, combine, folds_of
from dip_hf.suspects.base import MOST_FAILED
from dip_hf.tasks.base import Answer
from dip_hf.tasks.classification import is_positional


def score(key: Key, transcript: Transcript) -> Report:
    """Test the answers to the key's first queries."""
    check_count("looks", transcript.looks)
    blueprint, task, answers = key.blueprint, key.blueprint.task, plain_answers(key, transcript)
    scores = task.read(answers, transcript.class_map)
    answered = ~np.isnan(scores[:, 0])
    asked = np.array([(q.mark, q.probe, q.group) for q in blueprint.queries[: len(answers)]])
    marks, probes, groups = asked[answered].T
    failed = int((~answered).sum())
    scores = scores[answered] if failed else scores

    folds: dict[str, Fold] = {}
    p_value = 1.0
    if failed <= MOST_FAILED * len(answers):
        tables = blueprint.statistic.tables(Answered(scores, marks, probes), blueprint.design)
        folds = folds_of(tables, key.targets)
        p_value = min(1.0, combine(folds.values()) * transcript.looks)

    verdict: Verdict = "detected" if p_value <= key.settings.alpha else "no evidence"
    wsr, ds, results = _describe(key, task.shown(scores), marks, probes, groups)
    return Report(
        verdict=verdict if folds else "inconclusive",
        p_value=p_value,
        wsr=wsr,
        ds=ds if key.settings.mode == "hard" else None,
        alpha=key.settings.alpha,
        looks=transcript.looks,
        floor=key.floor,
        queries=len(answers),
        failed=failed,
        by_position=_matched_by_position(key, answers) and not transcript.class_map,
        task=key.settings.task,
        mode=key.settings.mode,
        commitment=key.commitment,
        suspect=transcript.suspect,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        marks=results,
        folds=folds,
        transcript=transcript,
    )


def _matched_by_position(key: Key, answers: Sequence[Answer]) -> bool:
    named = not all(name.lstrip("-").isdigit() for name in key.blueprint.outcomes.names[:20])
    return key.settings.task == "classification" and named and any(map(is_positional, answers))


def _describe(
    key: Key,
    shown: Flags,
    marks: Indices,
    probes: Indices,
    groups: Indices,
) -> tuple[float, float, tuple[MarkResult, ...]]:
    """WSR, DS and the shares. They never decide, so they may skip probes of a target's class."""
    expected = np.array(key.settings.proportions if key.settings.mode == "hard" else [1.0])
    hits, cosines, results = [], [], []
    by_mark = key.avoided
    for mark, (written, avoided) in enumerate(zip(key.written, by_mark, strict=True)):
        counted = (marks == mark) & ~np.isin(groups, avoided)
        if key.settings.mode == "hard":
            # A short probe can read as a target whatever its label. Unrelated marks show that.
            unrelated = np.array([set(avoided).isdisjoint(other) for other in by_mark])[marks]
            votes = np.where(shown[:, list(avoided)].any(axis=1), 1, -1) * unrelated
            counted &= (probes[:, None] == probes) @ votes <= 0
        rows = shown[counted]
        hit = rows[:, list(avoided)].any(axis=1)
        hits += hit.tolist()
        observed = rows[:, list(written)].sum(axis=0) / max(1, len(rows))
        results.append(MarkResult(len(rows), tuple(expected.tolist()), tuple(observed.tolist())))
        if len(rows):
            misses = rows[~rows[:, list(written)].any(axis=1)].sum(axis=0) / len(rows)
            length = np.linalg.norm([*observed, *misses[misses > 0]]) * np.linalg.norm(expected)
            cosines.append(observed @ expected / length if length else 0.0)
    return float(np.mean(hits or [0])), float(np.mean(cosines or [0])), tuple(results)
