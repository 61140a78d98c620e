"""Confident learning, by the cleanlab library, on cross-validated predictions."""

import numpy as np

from dip_hf.common.errors import require_extra
from dip_hf.lab.verdicts import area_under_curve
from dip_hf.training.theft import Theft

FOLDS = 3


def cleanlab(theft: Theft) -> Theft:
    require_extra("lab", "cleanlab")
    from cleanlab.filter import find_label_issues

    examples, learner = theft.examples, theft.learner
    folds = theft.rng.permutation(len(examples)) % FOLDS
    chances = np.zeros((len(examples), learner.outputs))
    for fold in range(FOLDS):
        model = theft.bench.train(learner, examples[folds != fold])
        chances[folds == fold] = learner.predict(model, examples.inputs[folds == fold])
    doubt = 1 - chances[np.arange(len(examples)), examples.labels]
    issues = find_label_issues(examples.labels, chances, n_jobs=1)
    return theft.without(issues, area_under_curve(examples.marked, doubt))
