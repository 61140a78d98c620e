"""Run the paper's own verification, on a key's first mark, to print beside the verdict."""

from typing import Any

import numpy as np
from datasets import Dataset

from dip_hf import published
from dip_hf.key import Key
from dip_hf.marking.design import stamps_of
from dip_hf.training.learner import Learner
from dip_hf.triggers import resolve
from dip_hf.verification import answers_to

QUERIES = 100


def published_tests(key: Key, learner: Learner, model: Any, test: Dataset) -> dict[str, float]:
    rows, layout, task = learner.rows(test), learner.columns.layout, key.blueprint.task
    usable = rows.has_input & ~np.isin(rows.groups(task), key.avoided[0])
    cells = rows.take(np.flatnonzero(usable)[:QUERIES], learner.columns.inputs)
    probes = [layout.probe(row, "A probe") for row in cells]
    (stamp,) = stamps_of(resolve(key.settings.trigger, layout.modality), key.blueprint.triggers[:1])

    def scores(change: Any) -> Any:
        inputs = [layout.query(probe, change) for probe in probes]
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
