"""Confident learning, by the cleanlab library, on cross-validated predictions."""

import numpy as np
lazy from cleanlab.filter import find_label_issues

from dip_hf.common.errors import require_extra
from dip_hf.lab.verdicts import area_under_curve
from dip_hf.training.cleaning import unseen_chances
from dip_hf.training.theft import Theft


def cleanlab(theft: Theft) -> Theft:
    require_extra("lab", "cleanlab")

    examples, chances = theft.examples, unseen_chances(theft)
    doubt = 1 - chances[np.arange(len(examples)), examples.labels]
    issues = find_label_issues(examples.labels, chances, n_jobs=1)
    return theft.without(issues, area_under_curve(examples.marked, doubt))
