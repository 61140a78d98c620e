"""How hard each labelled row is for a model that has not seen it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dip_hf.common.progress import counted
from dip_hf.common.types import Indices, Scores
from dip_hf.data.sample import Sample
from dip_hf.kinds.image import Picture
from dip_hf.marking.embedding import embed
from dip_hf.marking.silent import stand_ins
from dip_hf.marking.silent.stand_ins import Features
from dip_hf.media.text import is_text, lengths
from dip_hf.media.tokens import Tokens
from dip_hf.tasks.base import NO_GROUP

# The stand-in learns from at most this much.
MOST_ROWS, MOST_PICTURES, MOST_CHARACTERS = 100_000, 60_000, 20_000_000
LONGEST_TEXT, SIDE, MOST_CATEGORIES = 2000, 28, 64
# Its cost grows with the classes, so many of them are judged in blocks.
CLASSES_AT_ONCE = 20

Predict = Callable[[Indices, Scores], Scores]
"""From some of the judged rows and their targets to predictions made without each."""


@dataclass(frozen=True)
class Judged:
    rows: Indices
    margins: Scores
    """The lead of the row's own class, which is negative if it is missed; or minus the error."""
    runners_up: Indices
    """The likeliest other class, or NO_GROUP."""


def judge(
    sample: Sample, shuffled: Indices, groups: Indices, encoder: object, rng: np.random.Generator
) -> Judged:
    """Judge the first of the `shuffled` rows, as many as the stand-in can afford."""
    # Threads change the order of sums, and the same secret would then give another pool.
    with threadpool_limits(1, "blas"):
        return _judged(sample, *_stand_in(sample, shuffled[:MOST_ROWS], encoder, rng), groups, rng)


def _judged(
    sample: Sample, rows: Indices, predict: Predict, groups: Indices, rng: np.random.Generator
) -> Judged:
    runners_up = np.full(len(rows), NO_GROUP)
    if sample.kind.task == "regression":
        values = sample.table[sample.kind.label].to_numpy().astype(np.float64)[rows]
        values = (values - values.mean()) / (values.std() or 1)
        errors = predict(np.arange(len(rows)), values[:, None])[:, 0] - values
        return Judged(rows, -np.abs(errors), runners_up)
    classes, margins = rng.permutation(np.unique(groups[rows])), np.zeros(len(rows))
    for block in np.array_split(classes, -(-len(classes) // CLASSES_AT_ONCE)):
        some = np.flatnonzero(np.isin(groups[rows], block))
        own = groups[rows[some], None] == block
        scores = predict(some, own.astype(np.float64))
        others = np.where(own, -np.inf, scores)
        margins[some], runners_up[some] = scores[own] - others.max(1), block[others.argmax(1)]
    return Judged(rows, margins, runners_up)


def _stand_in(
    sample: Sample, rows: Indices, encoder: object, rng: np.random.Generator
) -> tuple[Indices, Predict]:
    kind = sample.kind
    if encoder is not None or isinstance(kind, Picture):
        rows = rows[:MOST_PICTURES]
        if isinstance(kind, Picture) and encoder is None:
            dense = stand_ins.patch_features(_thumbnails(sample, kind, rows), rng)
        else:
            dense = embed(sample, rows, encoder)
        return rows, lambda some, targets: stand_ins.dense_ridge(dense[some], targets)
    columns = [sample.table[name] for name in kind.content]
    prose = [c for c in columns if kind.medium == "text" or _is_prose(c)]
    if 2 * len(prose) >= len(columns):
        texts = _texts(columns, rows)
        words = stand_ins.word_features(Tokens.of(texts))
        return rows[: len(texts)], lambda some, targets: stand_ins.sparse_ridge(
            words[some], targets
        )
    numbers = np.column_stack([_numbers(column.take(rows)) for column in columns])
    return rows, lambda some, targets: stand_ins.forest(numbers[some], targets, rng)


def _is_prose(column: pa.ChunkedArray) -> bool:
    return is_text(column.type) and pc.count_distinct(column[:2000]).as_py() > MOST_CATEGORIES


def _texts(columns: Sequence[pa.ChunkedArray], rows: Indices) -> pa.Array:
    """The columns of the first rows, joined."""
    columns = [column.cast(pa.large_string()) for column in columns]
    sizes = np.sum([np.minimum(lengths(column), LONGEST_TEXT) for column in columns], axis=0)
    rows = rows[np.cumsum(sizes[rows]) <= MOST_CHARACTERS]
    starts = (pc.utf8_slice_codeunits(column, 0, LONGEST_TEXT).take(rows) for column in columns)
    space = pa.scalar(" ", pa.large_string())
    return pc.binary_join_element_wise(*starts, space, null_handling="replace").combine_chunks()


def _numbers(column: pa.ChunkedArray) -> Features:
    """Ranks, which are all that a tree reads. They suit any type, and missing values go last."""
    return pc.rank(column, tiebreaker="dense").to_numpy().astype(np.float32)


def _thumbnails(sample: Sample, kind: Picture, rows: Indices) -> NDArray[np.uint8]:
    pictures = np.empty((len(rows), SIDE, SIDE, 3), np.uint8)
    cells = (sample.table[kind.inputs[0]][row].as_py() for row in rows.tolist())
    shown = counted(cells, "Reading", len(rows), "image")
    for at, cell in enumerate(shown):
        pictures[at] = np.asarray(kind.thumbnail({kind.inputs[0]: cell}, f"Row {rows[at]}", SIDE))
    return pictures[..., :1] if (pictures[..., :1] == pictures).all() else pictures
