"""Run the paper's own verification, on a key's first mark, to print beside the verdict."""

import numpy as np
from datasets import Dataset

from dip_hf import published
from dip_hf.audit.verification import answers_to
from dip_hf.common.types import Scores, Stamp
from dip_hf.data.rows import Rows
from dip_hf.keys.key import Key
from dip_hf.training.examples import Model
from dip_hf.training.learner import Learner
from dip_hf.triggers import resolve
from dip_hf.triggers.base import stamps_of

QUERIES = 100


def published_tests(key: Key, learner: Learner, model: Model, test: Dataset) -> dict[str, float]:
    if key.blueprint.pool:
        return {}
    rows, task = Rows.of(test, key.kind), key.blueprint.task
    kind = rows.carrier
    usable = rows.has_input & ~np.isin(rows.groups(task), key.avoided[0])
    cells = rows.take(np.flatnonzero(usable)[:QUERIES], kind.inputs)
    probes = [kind.probe(row, "A probe") for row in cells]
    (stamp,) = stamps_of(
        resolve(key.settings.trigger, kind.medium).apply, key.blueprint.triggers[:1]
    )

    def scores(change: Stamp) -> Scores:
        inputs = [kind.query(probe, change) for probe in probes]
        answers = answers_to(key, learner.suspect(model), inputs, learner.prompt_template)
        return task.read(answers, {})

    targets, triggered = list(key.written[0]), scores(stamp)
    if key.settings.mode == "soft":
        pair = (np.nan_to_num(s[:, targets[0]]) for s in (triggered, scores(lambda item: item)))
        return {"paired t-test": published.paired_t_test(*pair)}
    shown = task.shown(triggered)
    return {
        "Wilcoxon": published.wilcoxon_test(shown[:, targets].any(axis=1)),
        "randomization": published.randomization_test(shown.sum(axis=0), targets, task.proportions),
    }
