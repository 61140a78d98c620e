"""Rows that could as well have another label, so that the new one is no plain error."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dip_hf.common.types import Indices
from dip_hf.data.sample import Sample
from dip_hf.marking.silent.difficulty import Judged
from dip_hf.media.text import lengths
from dip_hf.tasks.base import NO_GROUP

# A small lead of the old label. With none, a model would have no need of the trigger.
BEST_MARGIN = 0.2
# A trigger is a larger part of a short text, and is learnt from it sooner.
BREVITY = 0.3
# A person's name reads better in place of another than in place of a town or a firm.
GOOD_PLACE = 0.2


@dataclass(frozen=True)
class Arguable:
    rows: Indices
    """From the one that is nearest to the boundary."""
    runners_up: Indices
    """The likeliest other class of every row of the sample, or NO_GROUP."""

    @classmethod
    def among(cls, sample: Sample, rows: Indices, judged: Judged, fits: Indices) -> Self:
        runners_up, distances = np.full(len(sample), NO_GROUP), np.full(len(sample), np.inf)
        runners_up[judged.rows] = judged.runners_up
        distances[judged.rows] = np.abs(judged.margins - BEST_MARGIN)
        if sample.kind.medium == "text":
            distances += BREVITY * np.log1p(lengths(sample.table[sample.kind.inputs[0]]))
        distances -= GOOD_PLACE * fits
        return cls(rows[np.argsort(distances[rows], kind="stable")], runners_up)

    def order_for(self, target: int) -> Indices:
        return self.rows[np.argsort(self.runners_up[self.rows] != target, kind="stable")]
