"""A local model's own numbers for a dataset's classes."""

from collections.abc import Sequence
from typing import Any

from dip_hf.common.errors import DipError


def class_ids(model: Any, labels: Sequence[int | str]) -> list[int]:
    """A number is taken to mean to the model what it means in the dataset."""
    known = {n: n for n in range(model.config.num_labels)} | (model.config.label2id or {})
    if unknown := [label for label in labels if label not in known]:
        raise DipError(f"The model has no class {unknown[0]!r}. Audit it through dip_hf.Losses.")
    return [int(known[label]) for label in labels]
