"""Rows of which nothing is known. Only a loss can say how well a model fits one."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices, Scores
from dip_hf.tasks.base import NO_GROUP, NO_OUTCOMES, Answer, ClassMap, Outcomes, Task

ONLY_LOSSES = (
    "This key's rows are of no known task, so it needs the suspect's loss on each. Fill "
    'in a "loss" for each of its queries, or in Python pass dip_hf.Losses(function).'
)


class Other(Task):
    @classmethod
    def find_outcomes(
        cls,
        labels: pa.ChunkedArray | None,
        names: Sequence[str],
        unlabelled: Sequence[str] | None = None,
    ) -> Outcomes:
        return NO_OUTCOMES

    def groups(self, labels: pa.ChunkedArray) -> Indices:
        return np.full(len(labels), NO_GROUP)

    def read(self, answers: Sequence[Answer], class_map: ClassMap) -> Scores:
        raise DipError(ONLY_LOSSES)
