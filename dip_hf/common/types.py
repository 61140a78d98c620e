"""Shapes of data that several folders share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

type Cell = Any
"""A value of the user's data, which can be anything that Arrow holds."""
Row = dict[str, Cell]
type Item = Any
"""What a trigger or an encoder sees of a row: a string, or an upright PIL image."""
Stamp = Callable[[Item], Item]
"""A trigger with one mark's pattern filled in."""
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Scores = NDArray[np.float64]


class Record(BaseModel):
    """Frozen plain data. Errors never quote the input, which may be a secret."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False
    )


@dataclass(frozen=True)
class Needs:
    """What one mark with a trigger takes to be learnt."""

    fewest_rows: int
    enough_rows: int
    fair_p: float
    """The p-value to settle for when rows are short."""
    spread_over: int = 0
    """With rows to spare, at least this many marks share them."""
    fewest_marks: int = 2
    fewest_unasked: int = 0
    """With fewer rows at the default rate, a silent mark is the better default."""
