"""Find what, besides the label column, says which class a row has.

A relabelled row would contradict it, and so stand out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.types import Cell, Indices, Row
from dip_hf.data.rows import Rows
from dip_hf.data.sample import Sample
from dip_hf.kinds.columns import is_scalar
from dip_hf.media.text import is_text

SAMPLE = 20_000


@dataclass(frozen=True)
class LabelLeaks:
    mirrors: tuple[str, ...] = ()
    """Columns that repeat the label, such as `label_text`. They change with it."""
    fixed: bool = False
    """Row order, ids or file names follow the label. Labels then stay, and inputs move."""
    orders: tuple[str, ...] = ()
    """The columns of such ids or names."""


def _has_runs(counts: Indices, changes: int) -> bool:
    """Whether neighbours differ far less often than they would in a random order."""
    by_chance = (1 - np.square(counts / counts.sum()).sum()) * (counts.sum() - 1)
    return bool(by_chance > 30 and changes < by_chance / 4)


def _in_runs(values: Indices) -> bool:
    return _has_runs(
        np.unique(values, return_counts=True)[1], int(np.count_nonzero(np.diff(values)))
    )


def _labels_in_runs(sample: Sample, groups: Indices) -> bool:
    # A sample thins out short runs, so the tally of all rows counts too.
    counts = np.fromiter(sample.tally.counts.values(), np.int64)
    return _in_runs(groups) or (len(counts) > 0 and _has_runs(counts, sample.tally.changes))


def find_leaks(rows: Sample, groups: Indices, rng: np.random.Generator) -> LabelLeaks:
    labelled = np.flatnonzero(groups >= 0)
    if not len(labelled):
        return LabelLeaks()
    some = rng.choice(labelled, min(SAMPLE, len(labelled)), replace=False)
    classes, kind = groups[some], rows.kind
    mirrors, orders = [], []
    for name in rows.table.column_names:
        column = kind.file_names(rows.table) if name in kind.inputs else rows.table[name]
        if column is None or name == kind.label or not is_scalar(column.type):
            continue
        values = column.take(some).combine_chunks()
        codes = pc.dictionary_encode(values, null_encoding="encode").indices.to_numpy()
        # Sorting names from their end catches `17_cat.jpg` as well as `cat_17.jpg`.
        keys = (values, pc.utf8_reverse(values)) if is_text(values.type) else (values,)
        decides = any(_in_runs(classes[pc.sort_indices(key).to_numpy()]) for key in keys)
        follows = _in_runs(codes[np.argsort(classes, kind="stable")])
        few = codes.max() < max(5 * len(np.unique(classes)), 20)
        if few and (decides or follows) and name not in kind.inputs:
            mirrors.append(name)
        elif decides:
            orders.append(name)
    fixed = bool(orders) or _labels_in_runs(rows, groups[labelled])
    return LabelLeaks(tuple(mirrors), fixed, tuple(orders))


def mirrored_cells(
    rows: Rows, groups: Indices, classes: Indices, mirrors: Sequence[str]
) -> dict[int, Row]:
    """For each class, what the columns that repeat the label say."""
    if not mirrors:
        return {each: {} for each in classes.tolist()}
    examples = rows.take([int(np.argmax(groups == each)) for each in classes], mirrors)
    return dict(zip(classes.tolist(), examples, strict=True))


def as_in(rows: Rows, groups: Indices, group: int, label: Cell) -> Cell:
    """A class as these rows spell it, if a later version gave the labels another type."""
    column, example = rows.table[rows.kind.label], int(np.argmax(groups == group))
    if rows.kind.task != "classification" or isinstance(label, str) == is_text(column.type):
        return label
    return (
        column[example].as_py()
        if groups[example] == group
        else pa.scalar(label).cast(column.type).as_py()
    )
