"""Settle the blueprint (settings, triggers, options and queries), and only then draw the key."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import PIL.Image
from datasets import ClassLabel, Dataset

from dip_hf import keyed, triggers
from dip_hf.errors import DipError, raise_all
from dip_hf.key import MAX_QUERIES, Blueprint, Key, Settings
from dip_hf.layouts import Row, Stamp
from dip_hf.marking.budget import Demand
from dip_hf.marking.options import Options
from dip_hf.marking.probes import build_queries, spread_over_classes
from dip_hf.marking.rows import Indices, Rows, plain_types
from dip_hf.stats import integer_weights, smallest_p
from dip_hf.tasks import TASKS
from dip_hf.tasks.base import NO_GROUP, Task
from dip_hf.triggers import Context, Subtle, Trigger

SAMPLES = {"text": 5000, "image": 16}
MOST_SET_ASIDE = 0.1


def stamps_of(trigger: Trigger, patterns: Sequence[Any], *, asking: bool = False) -> list[Stamp]:
    change = getattr(trigger, "query", trigger.apply) if asking else trigger.apply
    return [partial(_stamp, change, pattern) for pattern in patterns]


def _stamp(change: Callable[[Any, Any], Any], pattern: Any, item: Any) -> Any:
    return change(item, pattern)


def candidates_of(rows: Rows, groups: Indices) -> Indices:
    """The rows that may be marked: never a blank, a heading or an unlabelled one."""
    labelled = True if rows.columns.task == "generation" else groups != NO_GROUP
    return np.flatnonzero(rows.markable & labelled & (rows.census is None or rows.census.eligible))


def _task_of(rows: Rows, options: Options) -> Task:
    columns = rows.columns
    feature = rows.features.get(columns.label)
    outcomes = TASKS[columns.task].find_outcomes(
        rows.labels(),
        feature.names if isinstance(feature, ClassLabel) else (),
    )
    total = sum(options.proportions)
    shares = tuple(round(float(share / total), 6) for share in options.proportions)
    task = TASKS[columns.task](outcomes, options.mode, shares)
    count, problems = len(task.options(range(len(outcomes.names)))), []
    if columns.task == "regression" and options.mode == "soft":
        problems.append("Soft mode needs confidences, and a regression model gives none.")
    elif columns.task == "generation" and options.clean_label:
        problems.append("clean_label needs labels. A generation mark is words added to a text.")
    elif count < max(2, len(task.draw_shares)):
        problems.append(
            f"{columns.label!r} has {len(outcomes.names)} distinct labels, too few for "
            f"{task.width} targets in each mark."
        )
    elif smallest_p(count, integer_weights(task.draw_shares), 1) == 1:
        problems.append(
            f"With {count} classes, equal proportions make every draw of targets alike, so no "
            "answer could be evidence. Use unequal ones, such as 0.2 and 0.8."
        )
    raise_all(problems)
    return task


def _rows_of_probes(probes: Any, like: Rows) -> Rows | list[Row]:
    inputs = like.columns.inputs
    if not isinstance(probes, Dataset):
        kind = PIL.Image.Image if like.columns.layout_name == "image" else str | list | tuple
        if isinstance(probes, str) or not all(isinstance(probe, kind) for probe in probes):
            raise DipError("probes must be a Dataset, or a list of inputs like the dataset's.")
        cells = [probe if len(inputs) > 1 else [probe] for probe in probes]
        return [dict(zip(inputs, each, strict=True)) for each in cells]
    if missing := set(inputs) - set(probes.column_names):
        raise DipError(f"The probes lack the column {sorted(missing)}.")
    return Rows(plain_types(probes.with_format("arrow")[:]), probes.features, like.columns)


def design_key(
    rows: Rows, held_out: Dataset | None, options: Options, trigger: Trigger, secret: str
) -> tuple[Key, Indices]:
    """The key, and the rows that serve as probes and so must not be marked."""
    columns, layout, task = rows.columns, rows.columns.layout, _task_of(rows, options)
    groups = rows.groups(task)
    candidates = candidates_of(rows, groups)
    budget = Demand(
        task=task,
        kind=trigger.kind if isinstance(trigger, Subtle) else layout.kind,
        total=rows.total,
        markable=len(candidates),
        class_sizes=rows.class_sizes(task, groups[candidates]),
        rate=options.rate,
        mu=options.mu,
        alpha=options.alpha,
        marks=options.marks,
    ).settle()

    rng = keyed.stream(secret, "samples")
    sample = rng.choice(candidates, min(len(candidates), SAMPLES[layout.modality]), replace=False)
    samples = [item[:500] if isinstance(item, str) else item for item in rows.items(sample)]
    taught = budget.rows * (options.mu if options.mode == "soft" else 1) / budget.marks
    context = Context(
        keyed.stream(secret, "triggers"), samples, columns.task == "generation", taught
    )
    patterns = _plain(trigger.draw(budget.marks, context), budget.marks)

    wanted, rng = -(-MAX_QUERIES // budget.marks), keyed.stream(secret, "probes")
    given = options.probes if options.probes is not None else held_out
    source = rows if given is None else _rows_of_probes(given, rows)
    probes: list[tuple[Row, int]] = []
    if isinstance(source, list):
        probes = [(row, NO_GROUP) for row in source[:wanted]]
    elif source is not rows:
        probes, _ = _pick_probes(source, task, np.flatnonzero(source.has_input), wanted, rng)
    set_aside = np.zeros(0, np.int64)
    if options.probes is None and len(probes) < wanted:
        most = min(wanted - len(probes), max(1, int(len(candidates) * MOST_SET_ASIDE)))
        more, set_aside = _pick_probes(rows, task, candidates, most, rng)
        probes += more
    if not probes:
        raise DipError("There are no usable probes: all are blank.")

    settings = Settings(
        task=columns.task,
        mode=options.mode,
        layout=columns.layout_name,
        input_columns=columns.inputs,
        label_column=columns.label,
        trigger=triggers.name_of(trigger),
        proportions=task.proportions,
        mu=options.mu,
        rate=options.rate,
        alpha=options.alpha,
        scorer=1,
        clean_label=options.clean_label,
        second_word=columns.task == "generation" and task.width > 1,
    )
    blueprint = Blueprint(
        settings=settings,
        triggers=patterns,
        outcomes=task.outcomes,
        options=budget.options,
        queries=build_queries(
            layout, probes, stamps_of(trigger, patterns, asking=True), isinstance(trigger, Subtle)
        ),
    )
    return Key.draw(blueprint, secret, options.nonce or ""), set_aside


def _pick_probes(
    rows: Rows, task: Task, candidates: Indices, count: int, rng: np.random.Generator
) -> tuple[list[tuple[Row, int]], Indices]:
    groups = rows.groups(task)
    picked = spread_over_classes(rng.permutation(candidates), groups, count)
    cells = rows.take(picked, rows.columns.inputs)
    return list(zip(cells, groups[picked].tolist(), strict=True)), picked


def _plain(patterns: list[Any], count: int) -> tuple[Any, ...]:
    try:
        texts = [json.dumps(pattern, allow_nan=False) for pattern in patterns]
    except (TypeError, ValueError) as error:
        raise DipError(f"A trigger's patterns must be plain JSON data: {error}") from None
    if not len(texts) == len(set(texts)) == count:
        raise DipError(f"The trigger must draw {count} different patterns, one for each mark.")
    return tuple(map(json.loads, texts))
