"""Choose the probes and put each mark's trigger on them. Nothing here can see a target."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from datasets import Dataset
from PIL import Image

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices, Row
from dip_hf.data.rows import Rows
from dip_hf.data.sample import Sample
from dip_hf.keys.blueprint import CONTROL, DEFAULT_QUERIES, MAX_QUERIES, Query
from dip_hf.kinds.base import Carrier, Kind
from dip_hf.marking.controls import MOST_USUAL, choose_controls
from dip_hf.marking.silent.difficulty import judge
from dip_hf.media.text import opening
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.tasks.requests import Input
from dip_hf.triggers.base import Pattern, Trigger, stamps_of

LEAST_QUERIES = 100
# Past the default number of queries, large images stop at this many bytes.
QUERY_BYTES = 4 * 2**20
MOST_SET_ASIDE = 0.1
ROWS_JUDGED, CONTROL_WORDS = 3000, 100

Probe = tuple[Row, int]
"""A row and its class."""


def choose_probes(
    sample: Sample,
    candidates: Indices,
    given: Any,
    held_out: Dataset | None,
    task: Task,
    count: int,
    rng: np.random.Generator,
) -> tuple[list[Probe], Indices]:
    """The user's probes; or else held-out rows, and training rows, whose places are returned."""
    probes: list[Probe] = []
    others = held_out if given is None else given
    if isinstance(others, Dataset):
        if missing := set(sample.kind.inputs) - set(others.column_names):
            raise DipError(f"The probes lack the column {sorted(missing)}.")
        rows = Rows.of(others, sample.kind)
        probes, _ = _pick(rows, task, np.flatnonzero(rows.has_input), count, rng)
    elif others is not None:
        probes = [(row, NO_GROUP) for row in _as_rows(others, sample.kind)[:count]]
    set_aside = np.zeros(0, np.int64)
    if given is None and len(probes) < count:
        most = min(count - len(probes), max(1, int(len(candidates) * MOST_SET_ASIDE)))
        more, set_aside = _pick(sample, task, candidates, most, rng)
        probes += more
    if not probes:
        raise DipError("There are no usable probes: all are blank.")
    return probes, set_aside


def _as_rows(inputs: Sequence[Input], kind: Kind) -> list[Row]:
    types = Image.Image if kind.medium == "image" else str | list | tuple
    if isinstance(inputs, str) or not all(isinstance(each, types) for each in inputs):
        raise DipError("probes must be a Dataset, or a list of inputs like the dataset's.")
    cells = [each if len(kind.inputs) > 1 else [each] for each in inputs]
    return [dict(zip(kind.inputs, each, strict=True)) for each in cells]


def _pick(
    rows: Rows, task: Task, candidates: Indices, count: int, rng: np.random.Generator
) -> tuple[list[Probe], Indices]:
    groups = rows.groups(task)
    picked = _spread_over_classes(rng.permutation(candidates), groups, count)
    cells = rows.take(picked, [*rows.kind.inputs, *rows.carrier.context(rows.table.column_names)])
    return list(zip(cells, groups[picked].tolist(), strict=True)), picked


def _spread_over_classes(candidates: Indices, groups: Indices, count: int) -> Indices:
    """Take the classes in turn, so that a model which ignores a trigger favours no option."""
    head = candidates[:20_000]
    queues = [head[groups[head] == group][:count] for group in dict.fromkeys(groups[head].tolist())]
    turns = [row for turn in zip_longest(*queues) for row in turn if row is not None]
    return np.array(turns[:count], np.int64)


def build_queries(
    kind: Carrier, probes: Sequence[Probe], trigger: Trigger, patterns: Sequence[Pattern]
) -> tuple[Query, ...]:
    """Every mark on the first probe, then on the second: any first n queries are balanced."""
    queries: list[Query] = []
    stamps, size = stamps_of(trigger.query, patterns), 0
    for number, (row, group) in enumerate(probes):
        if len(queries) >= LEAST_QUERIES and size > QUERY_BYTES:
            break
        # A weak mark shows best on a faint picture, and a model's own habits on a plain one.
        probe = kind.probe(row, "A probe", faint=trigger.fade_probes or number % 2 == 1)
        for mark, stamp in enumerate(stamps):
            content = kind.stored(kind.query(probe, stamp))
            size += len(content)
            queries.append(Query(mark=mark, probe=number, group=group, content=content))
    return tuple(queries[:MAX_QUERIES])


def control_rows(
    sample: Sample,
    shuffled: Indices,
    groups: Indices,
    classes: Sequence[int],
    rng: np.random.Generator,
) -> Indices:
    """Of texts the easiest, since a stand-in is quick there."""
    if sample.kind.task != "classification":
        return shuffled[:0]
    if sample.kind.medium == "text":
        judged = judge(sample, shuffled[:ROWS_JUDGED], groups, None, rng)
        easy = judged.rows[np.argsort(-judged.margins, kind="stable")]
        shuffled = np.concatenate([easy, shuffled[len(easy) :]])
    return choose_controls(shuffled, groups, np.array(classes))


def with_controls(
    queries: Sequence[Query], sample: Sample, rows: Indices, groups: Indices, usual: int
) -> tuple[Query, ...]:
    """They end the usual queries, so a shorter audit spends none on them. Any more follow those."""
    contents = (sample.kind.stored(_shortened(each)) for each in sample.inputs(rows))
    controls = [
        Query(mark=CONTROL, probe=CONTROL, group=group, content=content)
        for group, content in zip(groups[rows].tolist(), contents, strict=True)
    ]
    start = usual - min(len(controls), MOST_USUAL * usual // DEFAULT_QUERIES)
    return (*queries[:start], *controls, *queries[start:])[:MAX_QUERIES]


def _shortened(item: Input) -> Input:
    if isinstance(item, tuple):
        return tuple(map(_shortened, item))
    return opening(item, CONTROL_WORDS) if isinstance(item, str) else item
