"""Draw the coins of a pool, and withhold or relabel the rows that they take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices, Row
from dip_hf.data.edits import Edits
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.keys.pool import PoolRow
from dip_hf.kinds.labelled import Labelled
from dip_hf.marking.leaks import find_leaks, mirrored_cells
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.sampled import sample_of, secret_of
from dip_hf.marking.silent.design import design_pool
from dip_hf.marking.silent.orders import reordered
from dip_hf.stats import keyed


def _designed(source: Source, options: Options) -> tuple[Sample, Key]:
    secret = secret_of(options)
    sample = sample_of(source, options, secret, "silent")
    if options.extend:
        return sample, options.extend
    blueprint = design_pool(source, sample, options, secret)
    return sample, Key.draw(blueprint, secret, options.nonce or "")


def design(source: Source, options: Options) -> Key:
    return _designed(source, options)[1]


def mark(source: Source, options: Options) -> Marked:
    sample, key = _designed(source, options)
    marked = _applied(source, sample, key)
    if options.extend is None:
        return marked
    if not marked.marks:
        raise DipError(
            "This data holds none of the key's rows, so it is no later version of that release, "
            "and would carry no mark. Mark it with a new key."
        )
    return replace(marked, earlier_marked_rows=len(marked.marks))


def copies(source: Source, options: Options) -> Iterator[Marked]:
    """Releases without end. They share one pool, and each has coins of its own."""
    sample = sample_of(source, options, secret := secret_of(options), "silent")
    blueprint = design_pool(source, sample, options, secret, for_buyers=True)
    while True:
        yield _applied(source, sample, Key.draw(blueprint, secret_of(options), options.nonce or ""))


def _applied(source: Source, sample: Sample, key: Key) -> Marked:
    """Rows are found by their content, so a later version is marked as the first was."""
    pool = key.blueprint.pool
    assert pool is not None
    rows, places = pool.find(sample.hashes)
    drawn, numbers = key.drawn[places], sample.numbers[rows]
    if key.settings.relabel:
        labels = [pool.rows[place] for place in places[drawn]]
        change = reordered if pool.reorders else partial(_relabelled, source, key)
        edits = Edits(change(sample, rows[drawn], labels), sample=sample)
    else:
        edits = Edits({}, numbers[drawn], sample=sample)
    ships = ~drawn | key.settings.relabel
    groups = places[ships] // key.blueprint.group
    marks = dict(zip(numbers[ships].tolist(), groups.tolist(), strict=True))
    return Marked(key, edits, marks, 0 if pool.reorders else len(edits.cells), False, None)


def _relabelled(
    source: Source, key: Key, sample: Sample, rows: Indices, drawn: Sequence[PoolRow]
) -> dict[int, Row]:
    kind, task = sample.kind, key.blueprint.task
    assert isinstance(kind, Labelled)
    groups = sample.groups(task)
    leaks = find_leaks(sample, groups, keyed.stream(key.secret.get_secret_value(), "rows"))
    if source.fixed_labels or leaks.fixed:
        raise DipError(
            "Row order, ids, file names or folders follow the labels, so a changed label would "
            "stand out. Leave out relabel, and rows are withheld."
        )
    # A later version may have this label already, or a correction of the owner's.
    new = {
        row: each.other_label
        for row, each in zip(rows.tolist(), drawn, strict=True)
        if groups[row] == each.label
    }
    mirrored = mirrored_cells(sample, groups, np.unique([*new.values()]), leaks.mirrors)
    return {
        sample.numbers.item(row): kind.relabelled(old, task.spelt(label, (), 0)) | mirrored[label]
        for (row, label), old in zip(new.items(), sample.take(new, [kind.label]), strict=True)
    }
