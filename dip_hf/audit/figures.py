"""Figures that describe an audit, and never decide it."""

import numpy as np

from dip_hf.audit.report import MarkResult
from dip_hf.common.types import Scores
from dip_hf.keys.key import Key
from dip_hf.stats.base import Answered


def describe_triggered(key: Key, answered: Answered) -> tuple[float, float, tuple[MarkResult, ...]]:
    """WSR, DS and the shares. They never decide, so they may skip probes of a target's class."""
    shown, marks, probes = (
        key.blueprint.task.shown(answered.scores),
        answered.marks,
        answered.probes,
    )
    if key.version == 1 and key.settings.mode == "hard" and key.settings.task == "generation":
        # That format counted a target anywhere in the reply.
        shown = answered.scores > 0
    group_of = {query.probe: query.group for query in key.blueprint.queries}
    groups = np.array([group_of[probe] for probe in probes.tolist()], np.int64)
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
        results.append(
            MarkResult(
                int(np.sum(marks == mark)), tuple(expected.tolist()), tuple(observed.tolist())
            )
        )
        if len(rows):
            misses = rows[~rows[:, list(written)].any(axis=1)].sum(axis=0) / len(rows)
            length = np.linalg.norm([*observed, *misses[misses > 0]]) * np.linalg.norm(expected)
            cosines.append(observed @ expected / length if length else 0.0)
    # In the key's order, the shares would show which marks have the same targets.
    results.sort(key=lambda result: (result.observed[::-1], result.answers), reverse=True)
    return float(np.mean(hits or [0])), float(np.mean(cosines or [0])), tuple(results)


def share_fitted_better(key: Key, fit: Scores) -> float:
    """Of the pairs of a drawn row and another in its group, the share where the other fits better.

    A tie counts half, so a model that never saw the release gets about 50%.
    """
    fit, drawn = fit.reshape(key.marks, -1), key.drawn.reshape(key.marks, -1)
    leads = (fit[:, :, None] - fit[:, None, :])[~drawn[:, :, None] & drawn[:, None, :]]
    leads = leads[~np.isnan(leads)]
    return float(np.mean(np.sign(leads)) + 1) / 2 if len(leads) else 0.5
