"""Answers in, a report out. Live and recorded answers both come through here."""

from collections.abc import Sequence
from datetime import UTC, datetime
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from dip_hf import stats
from dip_hf.errors import DipError
from dip_hf.key import Key
from dip_hf.report import MarkResult, Report, Verdict
from dip_hf.tasks.base import Answer, ClassMap, Queried
from dip_hf.tasks.classification import is_positional
from dip_hf.words import words_in

MOST_FAILED = 0.2


def check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise DipError(f"{name} must be a whole number of 1 or more.")


def read_answers(
    key: Key, answers: Sequence[Answer], class_map: ClassMap | None = None
) -> NDArray[np.float64]:
    """Queries x outcomes. Only the reply counts: some models repeat the prompt before it."""
    if key.settings.task == "generation":
        answers = [
            _without_prompt(answer, prompt)
            for answer, prompt in zip(answers, key.inputs(len(answers)), strict=True)
        ]
    return key.blueprint.task.read(answers, class_map or {})


def _without_prompt(answer: Answer, prompt: str | list[dict[str, str]]) -> Answer:
    if not isinstance(answer, str):
        return answer
    # By words, because decoding often changes the spaces and case of an echo.
    words = words_in(prompt if isinstance(prompt, str) else prompt[-1]["content"])
    said = f" {' '.join(words_in(answer))} "
    _, echoed, reply = said.partition(f" {' '.join(words)} ")
    # A bare echo is an answer without a target, not a failed query.
    return reply + "." if echoed and words else answer


def score(
    key: Key,
    answers: Sequence[Answer],
    *,
    suspect: str,
    looks: int = 1,
    class_map: ClassMap | None = None,
) -> Report:
    """Test the answers to the key's first `len(answers)` queries."""
    check_count("looks", looks)
    blueprint, task = key.blueprint, key.blueprint.task
    scores = read_answers(key, answers, class_map)
    answered = ~np.isnan(scores[:, 0])
    asked = np.array([(q.mark, q.probe, q.group) for q in blueprint.queries[: len(answers)]])
    marks, probes, groups = asked[answered].T
    failed = int((~answered).sum())
    scores = scores[answered] if failed else scores

    conclusive = failed <= MOST_FAILED * len(answers)
    folds: dict[str, stats.Fold] = {}
    p_value = p_label = p_distribution = 1.0
    if conclusive:
        label, distribution = task.tables(
            scores, Queried(marks, probes, key.marks), blueprint.options
        )
        weights = stats.integer_weights(task.draw_shares)
        folds["distribution"] = stats.exact_fold(stats.to_grid(distribution), key.targets, weights)
        if label is not distribution or max(weights) > 1:
            folds["label"] = stats.exact_fold(stats.to_grid(label), key.targets, [1] * len(weights))
        p_distribution = folds["distribution"].p_value
        p_label = folds.get("label", folds["distribution"]).p_value
        p_value = min(1.0, stats.combine(list(folds.values())) * looks)

    verdict: Verdict = "detected" if p_value <= key.settings.alpha else "no evidence"
    wsr, ds, results = _describe(key, task.shown(scores), marks, probes, groups)
    return Report(
        verdict=verdict if conclusive else "inconclusive",
        p_value=p_value,
        p_label=p_label,
        p_distribution=p_distribution,
        wsr=wsr,
        ds=ds if key.settings.mode == "hard" else None,
        alpha=key.settings.alpha,
        looks=int(looks),
        floor=key.floor,
        queries=len(answers),
        failed=failed,
        by_position=_matched_by_position(key, answers) and not class_map,
        task=key.settings.task,
        mode=key.settings.mode,
        commitment=key.commitment,
        suspect=suspect,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        marks=results,
        folds=folds,
    )


def _matched_by_position(key: Key, answers: Sequence[Answer]) -> bool:
    named = not all(name.lstrip("-").isdigit() for name in key.blueprint.outcomes.names[:20])
    return key.settings.task == "classification" and named and any(map(is_positional, answers))


def _describe(
    key: Key,
    shown: NDArray[np.bool_],
    marks: NDArray[np.int64],
    probes: NDArray[np.int64],
    groups: NDArray[np.int64],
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
