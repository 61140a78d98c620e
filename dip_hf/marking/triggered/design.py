"""Settle the blueprint (settings, triggers, options and queries), and only then draw the key."""

import json
from dataclasses import replace

import numpy as np
from datasets import Dataset

from dip_hf import triggers
from dip_hf.common.errors import DipError, raise_all
from dip_hf.common.types import Indices
from dip_hf.data.ids import row_ids
from dip_hf.data.sample import Sample
from dip_hf.keys.blueprint import DEFAULT_QUERIES, MAX_QUERIES, Blueprint, Settings
from dip_hf.keys.key import Key
from dip_hf.keys.ledger import EMPTY_LEDGER
from dip_hf.marking.options import Options
from dip_hf.marking.order import Order
from dip_hf.marking.rate import Usable
from dip_hf.marking.triggered.budget import BudgetPlanner
from dip_hf.marking.triggered.context import Contexts
from dip_hf.marking.triggered.probes import (
    build_queries,
    choose_probes,
    control_rows,
    with_controls,
)
from dip_hf.marking.triggered.versions import is_low
from dip_hf.stats import STEERING, keyed
from dip_hf.stats.exact import integer_weights, smallest_p
from dip_hf.tasks import TASKS
from dip_hf.tasks.base import Task
from dip_hf.tasks.generation import Generation
from dip_hf.triggers import Trigger
from dip_hf.triggers.base import Pattern, Weaver

ROWS_READ = 100


def usable_rows(sample: Sample, groups: Indices) -> Usable:
    return Usable.of(
        {
            sample.kind.lacks_input: sample.has_input,
            "have no label": sample.is_labelled(groups),
            sample.carrier.cannot_carry: sample.can_carry,
            "have an input that stands elsewhere too": np.broadcast_to(
                sample.eligible, len(sample)
            ),
        }
    )


def trigger_of(key: Key, options: Options) -> Trigger:
    """The one that a key was designed with."""
    name, medium = key.settings.trigger, key.kind.medium
    trigger = triggers.resolve(options.trigger if name.startswith("custom:") else name, medium)
    if triggers.name_of(trigger) != name:
        raise DipError(f"The key was made with the trigger {name}. Pass that object again.")
    return trigger


def _task_of(sample: Sample, options: Options) -> Task:
    kind, outcomes = sample.kind, sample.outcomes(options.unlabelled)
    total = sum(options.proportions)
    shares = tuple(round(float(share / total), 6) for share in options.proportions)
    task = TASKS[kind.task](outcomes, options.mode or "hard", shares)
    count, problems = len(task.options(range(len(outcomes.names)))), []
    if kind.task == "regression" and options.mode == "soft":
        problems.append("Soft mode needs confidences, and a regression model gives none.")
    elif kind.task == "generation" and options.clean_label:
        problems.append("clean_label needs labels. A generation mark is words added to a text.")
    elif count < max(2, len(task.draw_shares)):
        problems.append(
            f"{kind.label!r} has {len(outcomes.names)} distinct labels, too few for "
            f"{task.width} targets in each mark."
        )
    elif smallest_p(count, integer_weights(task.draw_shares), 1) == 1:
        problems.append(
            f"With {count} classes, equal proportions make every draw of targets alike, so no "
            "answer could be evidence. Use unequal ones, such as 0.2 and 0.8."
        )
    raise_all(problems)
    return task


def design_key(
    sample: Sample, held_out: Dataset | None, options: Options, order: Order, contexts: Contexts
) -> Key:
    kind, task, secret = sample.carrier, _task_of(sample, options), order.secret
    trigger, groups = triggers.resolve(options.trigger, kind.medium), sample.groups(task)
    usable = usable_rows(sample, groups)
    context = contexts.of(sample, usable.rows, secret, trigger)
    if options.trigger is None and kind.medium == "image" and context.samples:
        trigger = triggers.default_for(context.samples)
    budget = BudgetPlanner(
        task=task,
        needs=trigger.needs_in(context) or kind.needs,
        options=options,
        total=sample.total // options.parts,
        usable=usable,
        class_sizes=sample.class_sizes(task, groups[usable.rows]) // options.parts,
    ).settle()

    taught = budget.rows * (options.mu if options.mode == "soft" else 1) / budget.marks
    context = replace(context, rows_per_mark=taught, first_token_only=task.mode == "soft")
    patterns = _plain(trigger.draw(budget.marks, context), budget.marks)
    own_words = False
    if isinstance(trigger, Weaver) and kind.task == "generation":
        own_words = True
        task = replace(task, outcomes=Generation.outcomes_of(trigger.targets(patterns, context)))
        budget = replace(budget, options=tuple(range(len(task.outcomes.names))))

    count, rng = -(-MAX_QUERIES // budget.marks), keyed.stream(secret, "probes")
    probes, set_aside = choose_probes(
        sample, usable.rows, options.probes, held_out, task, count, rng
    )
    controls = control_rows(sample, rng.permutation(usable.rows), groups, budget.options, rng)
    settings = Settings(
        task=kind.task,
        mode=task.mode,
        layout=kind.name,
        input_columns=kind.inputs,
        label_column=kind.label,
        trigger=triggers.name_of(trigger),
        proportions=task.proportions,
        mu=options.mu,
        scorer=STEERING,
        clean_label=options.clean_label,
        second_word=kind.task == "generation" and task.width > 1 and not own_words,
        own_words=own_words,
        reasons=kind.reasons(sample.take(usable.rows[:ROWS_READ], kind.columns)),
        queries=options.queries or 0,
        **order.settings(options),
    )
    queries = build_queries(kind, probes, trigger, patterns)
    blueprint = Blueprint(
        settings=settings,
        triggers=patterns,
        outcomes=task.outcomes,
        options=budget.options,
        queries=with_controls(
            queries, sample, controls, groups, options.queries or DEFAULT_QUERIES
        ),
    )
    ids, ledger = (
        row_ids(sample.hashes),
        EMPTY_LEDGER.model_copy(update={"salt": sample.wanted.salt}),
    )
    reserved = ids[np.union1d(set_aside, controls)]
    ledger = ledger.having(reserved=reserved, spared=np.sort(ids[is_low(ids, options.rate)]))
    return Key.draw(blueprint, secret).having(ledger=ledger)


def _plain(patterns: list[Pattern], count: int) -> tuple[Pattern, ...]:
    try:
        texts = [json.dumps(pattern, allow_nan=False) for pattern in patterns]
    except (TypeError, ValueError) as error:
        raise DipError(f"A trigger's patterns must be plain JSON data: {error}") from None
    if not len(texts) == len(set(texts)) == count:
        raise DipError(f"The trigger must draw {count} different patterns, one for each mark.")
    return tuple(map(json.loads, texts))
