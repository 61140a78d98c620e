"""Would a trigger and a target leave every row valid, and every other column true?

This is tested on the rows themselves, whatever their columns are called.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dip_hf.common.errors import NoPlaceForTriggers
from dip_hf.common.names import LABELLED_TASKS
from dip_hf.common.types import Cell, Indices, Row
from dip_hf.common.words import any_words
from dip_hf.data.sample import Sample
from dip_hf.kinds.base import Carrier
from dip_hf.kinds.columns import without_ids
from dip_hf.marking.leaks import find_leaks
from dip_hf.marking.leaves import Leaf, leaves_of, numbers_of, rank_correlation, told_of
from dip_hf.marking.options import Options
from dip_hf.marking.triggered.derived import Derived
from dip_hf.media import images
from dip_hf.tasks import TASKS

ROWS_TESTED = 1000
# Rows that are not plain are never chosen. Where they are this common, some would be overlooked.
MOST_STRUCTURED = 0.25
# For each measure of dependence: enough for doubt, and enough to be sure.
LABEL_TOLD = 0.02, 0.25
WORDS_SHARED = 0.15, 0.6
LENGTH_FOLLOWED = 0.1, 0.6
MOST_WORDS = 300


class Finding(NamedTuple):
    reason: str
    is_sure: bool
    """If not, the edit is only not known to be safe, and a user may ask for it."""


def check_edits(sample: Sample, options: Options, *, fixed_labels: bool, asked: bool) -> None:
    """Refuse edits that break rows and, unless they were `asked` for, those that may."""
    findings = sorted(_findings(sample, options, fixed_labels), key=lambda each: not each.is_sure)
    if findings and (findings[0].is_sure or not asked):
        effect = "would break" if findings[0].is_sure else "might break"
        raise NoPlaceForTriggers(f"A trigger {effect} these rows: {findings[0].reason}.")


def _findings(sample: Sample, options: Options, fixed_labels: bool) -> Iterator[Finding]:
    kind, rng = sample.carrier, np.random.default_rng(0)
    groups = sample.groups(TASKS[kind.task](sample.outcomes(options.unlabelled), "hard", (1.0,)))
    usable = np.flatnonzero(sample.can_carry & sample.is_labelled(groups))
    if not len(tested := rng.choice(usable, min(len(usable), ROWS_TESTED), replace=False)):
        return
    names = sample.table.column_names
    others = [name for name in names if name not in (*kind.columns, *kind.context(names))]
    if kind.medium == "image" and not others:
        return
    rows = sample.take(tested, names)
    if np.mean([not kind.is_plain(row) for row in rows]) > MOST_STRUCTURED:
        yield Finding("many hold code, markup, data or bare values, and not sentences", True)
    if doubt := kind.doubt(rows):
        yield Finding(doubt, False)
    if not others:
        return

    leaks = find_leaks(sample, groups, rng)
    swaps = (fixed_labels or leaks.fixed) and not options.clean_label
    relabels = kind.task in LABELLED_TASKS and not (swaps or options.clean_label)
    # A mirror of a number would be copied from a row that is only in the same interval.
    mirrors = leaks.mirrors if kind.task == "classification" else ()
    derived, contents = Derived(sample).names, [_contents(kind, row) for row in rows]
    for name in others:
        leaves = leaves_of([{name: row[name]} for row in rows])
        if name not in derived:
            yield from _follows_input(name, leaves, contents)
        if relabels and name not in mirrors:
            yield from _follows_label(leaves, groups[tested])
        varies = any(len(set(map(repr, leaf))) > 1 for leaf in leaves.values())
        is_nested = leaves.keys() != {name} or any(len(values) > 1 for values in leaves[name])
        if swaps and name in leaks.orders and "://" in str(rows[0][name]):
            yield Finding(f"inputs would swap rows, and leave their address in {name!r}", True)
        if varies and swaps and name not in (*leaks.mirrors, *leaks.orders, *derived):
            if is_nested or without_ids([name, "other"]) != ("other",):
                yield Finding(f"inputs would swap rows, and leave {name!r} behind", is_nested)
        elif varies and is_nested:
            yield Finding(f"{name!r} holds lists or records that may describe the row", False)


def _contents(kind: Carrier, row: Row) -> list[str | bytes]:
    return [*kind.texts(row)] or [images.cell_bytes(row[kind.inputs[0]])]


def _graded(reason: str, value: float, limits: tuple[float, float]) -> list[Finding]:
    return [Finding(reason, value > limits[1])] if value > limits[0] else []


def _follows_label(leaves: Mapping[str, Leaf], labels: Indices) -> Iterator[Finding]:
    for path, leaf in leaves.items():
        yield from _graded(f"{path!r} follows the label", told_of(labels, leaf), LABEL_TOLD)


def _follows_input(
    name: str, leaves: Mapping[str, Leaf], contents: Sequence[Sequence[str | bytes]]
) -> Iterator[Finding]:
    for inputs in zip(*contents, strict=True):
        sizes, texts = (
            np.array(list(map(len, inputs)), float),
            [t for t in inputs if isinstance(t, str)],
        )
        for path, leaf in leaves.items():
            if _is_checksum(leaf, inputs):
                yield Finding(f"{path!r} is a checksum of the input", True)
            if not texts:
                # A picture's size in pixels stays as it is, and follows that in bytes only roughly.
                if np.array_equal(numbers_of(leaf), sizes):
                    yield Finding(f"{path!r} is the size of the file", True)
                continue
            followed = rank_correlation(numbers_of(leaf), sizes)
            yield from _graded(f"{path!r} follows the text's length", followed, LENGTH_FOLLOWED)
            yield from _shares_words(path, leaf, texts)
            if _points_into(leaf, texts, leaves.values()):
                yield Finding(f"{path!r} holds places in the text", True)


def _is_checksum(leaf: Leaf, inputs: Sequence[str | bytes]) -> bool:
    def matches(values: list[Cell], content: str | bytes) -> bool:
        data = content.encode() if isinstance(content, str) else content
        sums = (hashlib.new(method, data).hexdigest() for method in ("md5", "sha1", "sha256"))
        return any(each[:8] in str(values).lower() for each in sums)

    return sum(map(matches, leaf[:10], inputs, strict=False)) > 5


def _shares_words(path: str, leaf: Leaf, texts: Sequence[str]) -> Iterator[Finding]:
    """Against the text of the next row, which shares the words that any two rows do."""
    said = [" ".join(value for value in values if isinstance(value, str)) for values in leaf]
    if not any(said):
        return
    own, whole = ([set(any_words(t[:5000])[:MOST_WORDS]) for t in each] for each in (said, texts))
    rows = [row for row, words in enumerate(own) if words]
    gain = np.array([len(own[row] & whole[row]) - len(own[row] & whole[row - 1]) for row in rows])
    of_leaf, of_text = (
        np.mean(gain / [len(s[row]) or 1 for row in rows] if rows else 0) for s in (own, whole)
    )
    if of_text > WORDS_SHARED[1]:
        yield Finding(f"{path!r} repeats the text", True)
    elif of_leaf > WORDS_SHARED[0]:
        yield Finding(f"{path!r} is about the text", False)


def _points_into(leaf: Leaf, texts: Sequence[str], beside: Iterable[Leaf]) -> bool:
    """Whether whole numbers mark where words begin or end, or where a value beside them stands."""
    places = [
        (r, v) for r, values in enumerate(leaf) for v in values[:3] if type(v) is int and v > 0
    ]
    if len(places) < 20:
        return False

    def on_edges(shift: int) -> float:
        edges = (texts[row - shift][at - 1 : at + 1] for row, at in places)
        return float(np.mean([len(e) == 2 and e[0].isalnum() != e[1].isalnum() for e in edges]))

    def quoted(other: Leaf) -> float:
        starts = (
            (row, at, [v for v in other[row] if isinstance(v, str) and v]) for row, at in places
        )
        return float(
            np.mean([texts[row].startswith(tuple(found), at) for row, at, found in starts])
        )

    return on_edges(0) - on_edges(1) > 0.3 or any(quoted(other) > 0.8 for other in beside)
