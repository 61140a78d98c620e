"""Settle the pool of a silent key. The coins are drawn only afterwards."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.names import LABELLED_TASKS
from dip_hf.common.types import Indices
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.blueprint import Blueprint, Settings
from dip_hf.keys.pool import GROUP, LARGEST_GROUP, MAX_POOL_ROWS, Pool, PoolRow
from dip_hf.kinds.cells import as_json
from dip_hf.kinds.choice import Choice
from dip_hf.kinds.fields import with_fields
from dip_hf.kinds.generative import Generative
from dip_hf.kinds.labelled import Labelled
from dip_hf.kinds.record import AnyRow
from dip_hf.kinds.scored import Scored
from dip_hf.marking.controls import choose_controls
from dip_hf.marking.options import Options
from dip_hf.marking.order import Order
from dip_hf.marking.rate import Usable, allowances, rows_at, too_small
from dip_hf.marking.sampled import repeated_in
from dip_hf.marking.silent import pools
from dip_hf.marking.silent.difficulty import judge
from dip_hf.marking.silent.orders import items_with_orders, obstacle_to_orders
from dip_hf.marking.silent.pools import Candidate
from dip_hf.stats import MEMBERSHIP, keyed
from dip_hf.stats.exact import smallest_p
from dip_hf.tasks import TASKS
from dip_hf.tasks.base import NO_GROUP, NO_OUTCOMES, Task

# Of each group. Rows that ship cost nothing, so a lone key compares few with many. Between buyers
# an even split tells most, since a merged copy lacks only what each of its sources lacks.
DRAWN, DRAWN_FOR_BUYERS = 2, 4
# A benchmark is small, and an item shows its order clearly, so the key's floor is what counts.
DRAWN_ORDERS = 1
# The best that a key can give must be well below alpha, because no model gives the best.
MARGIN = 100
# Groups grow until a pool has this many rows.
SMALL_POOL = 640
POOL_BYTES = 96 * 2**20


def without_repeats(source: Source, sample: Sample) -> Sample:
    """A copy of a withheld row would teach the model all the same."""
    content, repeated = sample.kind.content, repeated_in(source, sample)
    for table in source.other_splits():
        if set(content) <= set(with_fields(table, content).column_names):
            repeated |= np.isin(sample.contents, sample.wanted.contents(table))
    return replace(sample, eligible=~repeated)


def design_pool(sample: Sample, options: Options, order: Order) -> Blueprint:
    kind, rng, for_buyers = sample.kind, keyed.stream(order.secret, "pool"), order.for_buyers
    options = replace(options, relabel=_relabels(sample, options))
    reorders = options.relabel and isinstance(kind, Choice)
    drawn = DRAWN_FOR_BUYERS if for_buyers else DRAWN_ORDERS if reorders else DRAWN
    outcomes = sample.outcomes(options.unlabelled) if kind.task in LABELLED_TASKS else NO_OUTCOMES
    task = TASKS[kind.task](outcomes, "silent", (round(1 / drawn, 6),) * drawn)
    groups = sample.groups(task)
    usable = Usable.of(
        {
            "have no label": sample.is_labelled(groups),
            "are blank, or too short to ask about": kind.can_pool(sample.table),
            "are repeated" + ", or are in another part" * (options.parts > 1): np.broadcast_to(
                sample.eligible, len(sample)
            ),
        }
    )
    marks = _marks(sample.total // options.parts, usable, options, drawn)
    widens = isinstance(kind, AnyRow) and not for_buyers
    size = marks * (group := _wide_group(marks, len(usable.rows)) if widens else GROUP)

    shuffled = rng.permutation(usable.rows)
    candidates, easy = _candidates(sample, shuffled, groups, task, size, options, rng)
    rows = list(_pool_rows(sample, islice(candidates, size), bool(options.relabel)))
    group = max(GROUP, min(group, len(rows) // marks))
    rows = rows[: min(marks, len(rows) // group) * group]
    if not _is_enough(len(rows) // group, drawn, options.alpha):
        raise DipError(
            f"Only {len(rows)} rows suit a pool, which is too few: the classes are too small, or "
            "the rows too large for a key."
        )
    settings = Settings(
        task=kind.task,
        mode="silent",
        layout=kind.name,
        input_columns=kind.inputs,
        label_column=kind.label,
        trigger="",
        proportions=task.proportions,
        mu=1,
        **order.settings(options),
        scorer=MEMBERSHIP,
        relabel=bool(options.relabel),
    )
    pool = Pool(
        salt=sample.wanted.salt,
        rows=_in_groups(rows, group, rng),
        controls=tuple(_pool_rows(sample, easy, False)),
    )
    return Blueprint(settings=settings, outcomes=outcomes, options=tuple(range(group)), pool=pool)


def _relabels(sample: Sample, options: Options) -> bool:
    """Left to itself, a benchmark keeps all of its items if their order is free."""
    kind, is_open = sample.kind, options.relabel is None and options.mode is None
    if options.relabel and (nested := set(kind.columns) - set(sample.features)):
        raise DipError(
            f"{min(nested)!r} is a nested field, which is never edited. Leave out relabel."
        )
    if isinstance(kind, Choice) and (options.relabel or is_open):
        obstacle = obstacle_to_orders(sample, kind)
        if obstacle and options.relabel:
            raise DipError(
                f"Another order of the choices could make {obstacle!r} untrue. Leave out relabel, "
                "and items are withheld."
            )
        return not obstacle
    if options.relabel and kind.task != "classification":
        raise DipError(
            "relabel needs rows with classes or choices. Leave it out, and rows are withheld."
        )
    return bool(options.relabel)


def _is_enough(marks: int, drawn: int, alpha: float) -> bool:
    return smallest_p(GROUP, [1] * drawn, marks) <= alpha / MARGIN


def _marks(total: int, usable: Usable, options: Options, drawn: int) -> int:
    def marks_at(rate: float) -> int:
        return min(rows_at(rate, total) // drawn, min(len(usable.rows), MAX_POOL_ROWS) // GROUP)

    def works(rate: float) -> bool:
        return _is_enough(marks_at(rate), drawn, options.alpha)

    if not works(options.rate):
        raise too_small(options.rate, total, usable, works)
    return marks_at(options.rate)


def _wide_group(marks: int, usable: int) -> int:
    """A loss shows any row, and one row among many proves more than one among few."""
    return max(GROUP, min(LARGEST_GROUP, min(usable, SMALL_POOL) // marks))


def _candidates(
    sample: Sample,
    shuffled: Indices,
    groups: Indices,
    task: Task,
    size: int,
    options: Options,
    rng: np.random.Generator,
) -> tuple[Iterator[Candidate], list[Candidate]]:
    """Those for the pool, and the controls."""
    kind = sample.kind
    if isinstance(kind, Choice) and options.relabel:
        return items_with_orders(sample, kind, shuffled, rng), []
    if isinstance(kind, Generative | Scored):
        return pools.passages(sample, kind, shuffled, min(size, pools.MOST_PASSAGES)), []
    if not isinstance(kind, Labelled):
        return pools.any_rows(sample, shuffled[:size]), []
    sizes = sample.class_sizes(task, groups[shuffled]) // options.parts
    if np.count_nonzero(sizes) < 2:
        raise DipError(f"{kind.label!r} has fewer than two distinct labels.")
    judged = judge(sample, shuffled, groups, options.encoder, rng)
    # Only the drawn share of a class's pool rows is lost to it.
    room = allowances(sizes * GROUP // len(task.proportions), options.rate, None)
    # Of large data only a sample is judged, whose band would otherwise run out.
    judged_share = len(judged.rows) / len(shuffled) * len(sample) / sample.total
    size = min(size, max(len(judged.rows) // 10, round(size * judged_share)))
    hard = list(islice(pools.boundary_rows(judged, groups, room, size, rng), size))
    ranked = judged.rows[np.argsort(-judged.margins, kind="stable")]
    ranked = ranked[~np.isin(ranked, [each.row for each in hard])]
    classes = np.flatnonzero(sizes if kind.task == "classification" else [])
    easy = choose_controls(ranked, groups, classes)
    return iter(hard), [Candidate(int(row), (), groups.item(row)) for row in easy]


def _pool_rows(sample: Sample, candidates: Iterable[Candidate], relabel: bool) -> Iterator[PoolRow]:
    """As many as a key has room for. They are read a few at a time, since each may be large."""
    room, waiting = POOL_BYTES, iter(candidates)
    while some := list(islice(waiting, 8 * GROUP)):
        rows = sample.take([each.row for each in some], sample.table.column_names)
        for each, row in zip(some, rows, strict=True):
            kept = sample.kind.kept(row, f"Row {sample.numbers[each.row]}")
            cells = {name: as_json(cell) for name, cell in kept.items()}
            if (room := room - len(json.dumps(cells))) < 0:
                return
            yield PoolRow(
                hash=sample.contents.item(each.row),
                id=sample.hashes.item(each.row) if sample.wanted.id_column else 0,
                cells=cells,
                expected=tuple(round(number, 2) for number in each.expected),
                label=each.label,
                other_label=each.other_label if relabel else NO_GROUP,
                other_cells={name: as_json(cell) for name, cell in each.other_cells.items()},
                cuts=each.cuts,
            )


def _in_groups(rows: Sequence[PoolRow], size: int, rng: np.random.Generator) -> tuple[PoolRow, ...]:
    """Like rows share a group. The groups are shuffled, so any first queries are a fair audit."""
    alike = sorted(rows, key=lambda row: (row.label, row.other_label, row.expected[0]))
    starts = size * rng.permutation(len(rows) // size)
    return tuple(row for start in starts for row in alike[start : start + size])
