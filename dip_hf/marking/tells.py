"""Find what, besides the label column, says which class a row has.

A relabelled row would contradict it, and so stand out.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.marking.columns import is_number, is_text
from dip_hf.marking.rows import Indices, Rows

SAMPLE = 20_000


@dataclass(frozen=True)
class Tells:
    mirrors: tuple[str, ...] = ()
    """Columns that repeat the label, such as `label_text`. They change with it."""
    fixed: bool = False
    """Row order, ids or file names follow the label. Labels then stay, and inputs move."""


def _in_runs(values: Indices) -> bool:
    """Whether neighbours differ far less often than they would in a random order."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    by_chance = (1 - np.square(shares).sum()) * (len(values) - 1)
    return bool(by_chance > 30 and np.count_nonzero(np.diff(values)) < by_chance / 4)


def labels_in_runs(groups: Indices) -> bool:
    return bool((groups >= 0).any()) and _in_runs(groups[groups >= 0])


def find_tells(rows: Rows, groups: Indices, rng: np.random.Generator) -> Tells:
    labelled = np.flatnonzero(groups >= 0)
    if not len(labelled):
        return Tells()
    sample = rng.choice(labelled, min(SAMPLE, len(labelled)), replace=False)
    classes, columns = groups[sample], rows.columns
    fixed, mirrors = labels_in_runs(groups), []
    for name in rows.table.column_names:
        column = rows.table[name]
        if columns.layout_name == "image" and name in columns.inputs:
            column = pc.struct_field(column, "path")
        elif name in (*columns.inputs, columns.label):
            continue
        if not (is_text(column.type) or is_number(column.type) or column.type == pa.bool_()):
            continue
        values = column.take(sample).combine_chunks()
        codes = pc.dictionary_encode(values, null_encoding="encode").indices.to_numpy()
        # Sorting names from their end catches `17_cat.jpg` as well as `cat_17.jpg`.
        keys = (values, pc.utf8_reverse(values)) if is_text(values.type) else (values,)
        decides = any(_in_runs(classes[pc.sort_indices(key).to_numpy()]) for key in keys)
        follows = _in_runs(codes[np.argsort(classes, kind="stable")])
        few = codes.max() < max(5 * len(np.unique(classes)), 20)
        if few and (decides or follows) and name not in columns.inputs:
            mirrors.append(name)
        else:
            fixed |= decides
    return Tells(tuple(mirrors), fixed)
