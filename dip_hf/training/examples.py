"""Training rows as arrays, which trials and attacks filter and change."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dip_hf.common.types import Flags

Inputs = NDArray[Any]
"""Bytes of rows x height x width x channels, or texts, or pairs of texts."""
type Encoded = Any
"""Inputs as one model reads them: pixels, or a list of tokens for each."""
type Model = Any
"""A torch module, with whatever members its family adds."""


def objects(items: Iterable[Any]) -> NDArray[Any]:
    """One cell for each item, even if the items are lists of equal length."""
    return np.fromiter(items, object)


def as_pictures(inputs: Inputs) -> Iterable[Image.Image]:
    if inputs.dtype == object:
        return inputs
    return (Image.fromarray(each[..., 0] if each.shape[2] == 1 else each) for each in inputs)


def each_input(change: Callable[[Any], Any], inputs: Inputs, *, first_only: bool = False) -> Inputs:
    """Apply a change of one text or PIL image. A trigger changes only the first text of a pair."""
    if inputs.dtype != object:
        return np.array([change(each) for each in as_pictures(inputs)]).reshape(inputs.shape)

    def of_pair(first: str, second: str) -> tuple[str, str]:
        return change(first), second if first_only else change(second)

    return objects(of_pair(*each) if isinstance(each, tuple) else change(each) for each in inputs)


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    labels: NDArray[Any]
    """Class numbers, values or replies."""
    marked: Flags
    """The truth, for measuring an attack. No attack may act on it."""

    @classmethod
    def of(cls, inputs: Inputs, labels: NDArray[Any]) -> Self:
        return cls(inputs, labels, np.zeros(len(labels), bool))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.inputs[rows], self.labels[rows], self.marked[rows])

    def __add__(self, other: Self) -> Self:
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, parts))

    def sample(self, count: int, rng: np.random.Generator) -> Self:
        return self[rng.permutation(len(self))[:count]]

    def with_inputs(self, inputs: Inputs) -> Self:
        return replace(self, inputs=inputs)

    def with_marks(self, rows: Any, inputs: Inputs, labels: Any = None) -> Self:
        """A copy in which these rows are changed, and count as marked."""
        copy = self[np.arange(len(self))]
        copy.inputs[rows], copy.marked[rows] = inputs, True
        if labels is not None:
            copy.labels[rows] = labels
        return copy
