"""Choose the rows, give each a mark and a target, and write their new cells."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dip_hf.common.errors import DipError, NoPlaceForTriggers
from dip_hf.common.types import Indices, Row
from dip_hf.data.edits import Edits
from dip_hf.data.ids import row_ids
from dip_hf.data.rows import table_of
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.keys.ledger import LEDGER_ENTRY, MAX_MARKED_ROWS, Ledger
from dip_hf.marking.checks import mode_of
from dip_hf.marking.leaks import LabelLeaks, find_leaks
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.rate import allowances, rows_at
from dip_hf.marking.sampled import rate_of, sample_of, secret_of
from dip_hf.marking.triggered import versions
from dip_hf.marking.triggered.choose import Embedded, embed_some, representatives_first
from dip_hf.marking.triggered.design import design_key, trigger_of, usable_rows
from dip_hf.marking.triggered.plan import COVER, Dealer, Plan, sort_targets
from dip_hf.marking.triggered.repeats import without_repeats
from dip_hf.marking.triggered.rewrite import rewrite
from dip_hf.marking.triggered.safety import check_edits
from dip_hf.marking.triggered.swaps import exchange_inputs
from dip_hf.stats import keyed
from dip_hf.triggers.base import Trigger, stamps_of


def design(source: Source, options: Options) -> Key:
    return _designed(source, options)[1]


def design_without_rows(source: Source, options: Options) -> Key:
    """A key whose triggers go into a model, and into no release. Any rows can carry them there."""
    sample = sample_of(source, options, secret := secret_of(options), "hard")
    return design_key(sample, source.held_out, options, secret)[0]


def _designed(source: Source, options: Options) -> tuple[Sample, Key, Indices]:
    secret = secret_of(options)
    sample = sample_of(source, options, secret, "hard")
    if rows_at(rate_of(options), sample.total) > MAX_MARKED_ROWS:
        raise DipError(
            f"A key holds at most {MAX_MARKED_ROWS:,} marked rows. For {sample.total:,} rows, "
            f"use a rate of {MAX_MARKED_ROWS / sample.total / 2:.1g} or less."
        )
    sample = without_repeats(source, sample)
    if options.extend:
        return sample, options.extend, np.zeros(0, np.int64)
    asked = mode_of(options) is not None
    check_edits(sample, options, fixed_labels=source.fixed_labels, asked=asked)
    return sample, *design_key(sample, source.held_out, options, secret)


def mark(source: Source, options: Options) -> Marked:
    return next(copies(source, options))


def copies(source: Source, options: Options) -> Iterator[Marked]:
    """Releases without end, each with a key of its own. Small data is embedded once for all."""
    embedded: Embedded | None = None
    while True:
        marking = _Marking(*_designed(source, options), source.fixed_labels)
        if options.extend:
            yield marking.extended(trigger_of(marking.sample.kind, options))
            continue
        if options.selection == "kmeans" and (embedded is None or source.is_large):
            embedded = embed_some(marking.sample, marking.shuffled, marking.budget, options.encoder)
        yield marking.first(trigger_of(marking.sample.kind, options), embedded)


class _Marking:
    """What the steps of one release share."""

    def __init__(self, sample: Sample, key: Key, set_aside: Indices, fixed_labels: bool) -> None:
        self.sample, self.key = sample, key
        settings, task = key.settings, key.blueprint.task
        self.rng = keyed.stream(key.secret.get_secret_value(), "rows")
        self.ids, self.budget = row_ids(sample.hashes), rows_at(settings.rate, sample.total)
        self.groups = groups = sample.groups(task)
        self.candidates = candidates = usable_rows(sample, groups).rows
        self.shuffled = self.rng.permutation(candidates[~np.isin(candidates, set_aside)])
        if settings.clean_label or fixed_labels:
            self.leaks = LabelLeaks(fixed=not settings.clean_label)
        else:
            self.leaks = find_leaks(sample, groups, self.rng)
        room = allowances(sample.class_sizes(task, groups[candidates]), settings.rate, key.marks)
        can_rewrite = partial(sample.carrier.can_rewrite, sample.table)
        labels_stay = self.leaks.fixed or settings.clean_label
        self.dealer = Dealer(key, groups, room, labels_stay, can_rewrite)

    def first(self, trigger: Trigger, embedded: Embedded | None) -> Marked:
        key, order = self.key, self.shuffled
        if embedded:
            order = representatives_first(embedded, order, self.budget, self.rng)
        self.dealer.deal(order, self.budget)
        plan = self.dealer.plan()
        if len(plan) < 2 * key.marks:
            raise NoPlaceForTriggers(
                f"Only {len(plan)} rows could be marked. Texts that are not prose, and images that "
                "cannot be saved again in their own form, such as MPO or interlaced PNG, are "
                "never chosen."
            )
        # Where every class is a target, a row's own class already decides which one it can get.
        free = key.avoided == key.written and not self.dealer.fixed_labels
        if free and key.settings.mode == "hard":
            axis = embedded.axis(plan["row"]) if embedded else self.groups[plan["row"]] * 1.0
            sort_targets(plan, key, axis)
        return self._written(trigger, plan[:0], plan, None)

    def extended(self, trigger: Trigger) -> Marked:
        hashes = self.sample.hashes
        earlier = versions.replay(self.key, self.ids, hashes)
        budget = self.budget - len(earlier)
        new = versions.deal_new_rows(self.dealer, self.ids, hashes, self.candidates, budget)
        carried = int(np.isin(self.key.ledger.entries["marked"], hashes).sum())
        return self._written(trigger, earlier, new, len(earlier) + carried)

    def _written(self, trigger: Trigger, earlier: Plan, new: Plan, kept: int | None) -> Marked:
        sample, key, groups = self.sample, self.key, self.groups
        if self.leaks.fixed:
            exchange_inputs(new, key, groups, self.shuffled[: 20 * self.budget], self.rng)
        plan = np.concatenate([earlier, new])
        stamps = stamps_of(trigger.apply, key.blueprint.triggers)
        cells = rewrite(sample, plan, key, stamps, groups, self.ids, self.leaks.mirrors)
        false = (plan["target"] != COVER) & (plan["target"] != groups[plan["source"]])
        key = key.model_copy(update={"ledger": self._ledger(new, cells)})
        numbers = sample.numbers
        edits = Edits({numbers.item(row): each for row, each in cells.items()}, sample=sample)
        marks = dict(zip(numbers[plan["row"]].tolist(), plan["mark"].tolist(), strict=True))
        return Marked(key, edits, marks, int(false.sum()), self.leaks.fixed, kept)

    def _ledger(self, plan: Plan, cells: dict[int, Row]) -> Ledger:
        sample, ids, earlier = self.sample, self.ids, self.key.ledger
        marked = table_of([cells[row] for row in plan["row"].tolist()], sample, sample.kind.inputs)
        entries = np.zeros(len(plan), LEDGER_ENTRY)
        entries["row"], entries["source"] = ids[plan["row"]], ids[plan["source"]]
        entries["mark"], entries["target"] = plan["mark"], plan["target"]
        entries["marked"] = sample.wanted.hashes(marked)
        spared = np.union1d(earlier.spared_rows, ids[versions.is_low(ids, self.key.settings.rate)])
        return Ledger.of(np.concatenate([earlier.entries, entries]), spared)
