"""Choose the rows, give each a mark and a target, and write their new cells."""

from functools import partial

import numpy as np

from dip_hf.common.errors import DipError, NoPlaceForTriggers, Remedy
from dip_hf.common.names import LABELLED_TASKS
from dip_hf.common.types import Indices
from dip_hf.data.edits import Edits
from dip_hf.data.ids import row_ids
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.keys.ledger import MAX_MARKED_ROWS
from dip_hf.marking.checks import mode_of
from dip_hf.marking.leaks import LabelLeaks, find_leaks
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.order import Order
from dip_hf.marking.rate import allowances, rows_at
from dip_hf.marking.silent.difficulty import Judged, judge
from dip_hf.marking.triggered import versions
from dip_hf.marking.triggered.arguable import Arguable
from dip_hf.marking.triggered.bookkeeping import MOST_TWINS, ledger_after
from dip_hf.marking.triggered.choose import Embedded, embed_some, representatives_first
from dip_hf.marking.triggered.context import Contexts
from dip_hf.marking.triggered.design import design_key, trigger_of, usable_rows
from dip_hf.marking.triggered.exposure import refuse_exposure
from dip_hf.marking.triggered.placing import Placing
from dip_hf.marking.triggered.plan import COVER, Dealer, Plan, sort_targets
from dip_hf.marking.triggered.repeats import without_repeats
from dip_hf.marking.triggered.rewrite import rewrite
from dip_hf.marking.triggered.safety import check_edits
from dip_hf.marking.triggered.swaps import exchange_inputs, improve_sources
from dip_hf.marking.way import Way
from dip_hf.stats import keyed
from dip_hf.triggers.base import Trigger, Weaver

# A row that is kept as a twin cannot be marked, so at most one spare row in this many is.
SPARE_ROWS_PER_TWIN = 3
# So many trace a whole copy at p = 1e-12.
ENOUGH_TWINS = 40
ROWS_JUDGED = 30_000


class Triggered(Way):
    mode = "hard"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.contexts = Contexts()
        self.embedded: dict[int, Embedded] = {}
        self.judged: dict[int, Judged] = {}

    def check_early(self, options: Options) -> None:
        if self.source.is_large:
            _check_size(self.source.rough_count(), options.rate)

    def prepared(self, sample: Sample, options: Options) -> Sample:
        _check_size(sample.total, options.rate)
        sample, asked = without_repeats(self.source, sample), mode_of(options) is not None
        if options.draft is None:
            check_edits(sample, options, fixed_labels=self.source.fixed_labels, asked=asked)
        return sample

    def designed(self, sample: Sample, options: Options, order: Order, like: Key | None) -> Key:
        return design_key(sample, self.source.held_out, options, order, self.contexts)

    def fits(self, sample: Sample, key: Key) -> bool:
        ids = row_ids(sample.hashes)
        low = np.sort(ids[versions.is_low(ids, key.settings.rate)])
        return np.array_equal(low, key.ledger.spared_rows)

    def first(self, sample: Sample, key: Key, options: Options) -> Marked:
        marking, part = _Marking(self, sample, key, options), key.settings.part
        selection = _selection(options, marking.trigger, key)
        rows = marking.placing.fitting(marking.shuffled, marking.budget)
        if selection == "kmeans" and part not in self.embedded:
            self.embedded[part] = embed_some(sample, rows, marking.budget, options.encoder)
        if selection == "arguable" and part not in self.judged:
            # The stand-in learns from the other rows too.
            others = marking.shuffled[~np.isin(marking.shuffled, rows)]
            some = np.concatenate([rows, others])[: max(len(rows), ROWS_JUDGED)]
            self.judged[part] = judge(sample, some, marking.groups, options.encoder, marking.rng)
        arguable = (
            Arguable.among(sample, rows, self.judged[part], marking.placing.fits)
            if self.judged
            else None
        )
        return marking.first(rows, self.embedded.get(part), arguable)

    def extended(self, sample: Sample, key: Key, options: Options) -> Marked:
        return _Marking(self, without_repeats(self.source, sample), key, options).extended()


def _check_size(rows: int, rate: float) -> None:
    if rows_at(rate, rows) > MAX_MARKED_ROWS:
        raise DipError(
            f"A key holds at most {MAX_MARKED_ROWS:,} marked rows, and the data has {rows:,} rows "
            "or more.",
            Remedy("rate", float(f"{MAX_MARKED_ROWS / rows / 10:.1g}"), "Give {} or less."),
        )


def _selection(options: Options, trigger: Trigger, key: Key) -> str:
    has_classes = key.settings.task == "classification"
    if options.selection == "arguable" and not has_classes:
        raise DipError("Selection 'arguable' needs rows with classes. Leave selection out.")
    if trigger.wants_arguable_rows and has_classes and key.settings.mode == "hard":
        return options.selection or "arguable"
    return options.selection or (
        "kmeans"
        if options.encoder is not None and not isinstance(trigger, Weaver)
        else trigger.selection
    )


class _Marking:
    """What the steps of one release share."""

    def __init__(self, way: Triggered, sample: Sample, key: Key, options: Options) -> None:
        settings, task, secret = key.settings, key.blueprint.task, key.secret.get_secret_value()
        self.source, self.sample, self.key = way.source, sample, key
        self.rng, self.ids = keyed.stream(secret, "rows"), row_ids(sample.hashes)
        self.budget = rows_at(settings.rate, sample.total // settings.parts)
        self.groups = groups = sample.groups(task)
        self.candidates = candidates = usable_rows(sample, groups).rows
        is_free = ~np.isin(self.ids[candidates], key.ledger.array("reserved"))
        self.shuffled = self.rng.permutation(candidates[is_free])
        self.trigger = trigger = trigger_of(key, options)
        context = way.contexts.of(sample, candidates, secret, trigger)
        self.needs = trigger.needs_in(context) or sample.carrier.needs
        self.placing = Placing(sample, trigger, key.blueprint.triggers, context.corpus)
        if settings.clean_label or way.source.fixed_labels:
            self.leaks = LabelLeaks(fixed=not settings.clean_label)
        else:
            self.leaks = find_leaks(sample, groups, self.rng)
        sizes = sample.class_sizes(task, groups[candidates]) // settings.parts
        self.dealer = Dealer(
            key,
            groups,
            allowances(
                sizes if settings.task in LABELLED_TASKS else sizes[:0], settings.rate, key.marks
            ),
            self.leaks.fixed or settings.clean_label,
            partial(sample.carrier.can_rewrite, sample.table),
            self.placing,
            lambda row: keyed.coin(secret, self.ids.item(row)),
        )

    def first(self, order: Indices, embedded: Embedded | None, arguable: Arguable | None) -> Marked:
        key, order = self.key, arguable.rows if arguable else order
        twins = self._twins(order, arguable)
        if embedded:
            order = representatives_first(embedded, order, self.budget + twins, self.rng)
        self.dealer.deal(order, self.budget, twins, arguable)
        plan = self.dealer.plan()
        if len(plan) < 2 * key.marks:
            raise NoPlaceForTriggers(
                f"Only {len(plan)} rows could be marked. Texts that are not prose, and images that "
                "cannot be saved again in their own form, such as MPO or interlaced PNG, are "
                "never chosen."
            )
        # Where every class is a target, a row's own class already decides which one it can get.
        free = key.avoided == key.written and not (self.dealer.fixed_labels or arguable)
        if free and key.settings.mode == "hard":
            axis = embedded.axis(plan["row"]) if embedded else self.groups[plan["row"]] * 1.0
            sort_targets(plan, key, axis)
        self._swap(plan, arguable)
        return self._written(plan[:0], plan, self.dealer.twins, None)

    def _twins(self, order: Indices, arguable: Arguable | None) -> int:
        """Fewer if they would use up the rows that are arguable, or that read best."""
        wanted = self.budget
        if arguable:
            wanted //= 2
        elif len(np.unique(self.placing.fits[order])) > 1:
            wanted = max(wanted // 4, min(wanted, ENOUGH_TWINS))
        spare = max(0, len(order) - self.budget) // SPARE_ROWS_PER_TWIN
        return min(wanted, spare, MOST_TWINS[self.sample.kind.medium])

    def extended(self) -> Marked:
        key, sample, ids = self.key, self.sample, self.ids
        refuse_exposure(self.source, sample, key, ids)
        earlier = versions.replay(key, sample, ids)
        carried = int(np.isin(key.ledger.entries["marked"], sample.contents).sum())
        low = versions.new_rows(key, sample, ids, self.candidates)
        rows = np.sort(self.placing.fitting(low, len(low)))
        wins = np.array([key.version < 3 or self.dealer.coin(row) for row in rows.tolist()], bool)
        new = versions.deal_new_rows(
            self.dealer, ids, rows[wins], self.budget - len(earlier) - carried
        )
        self._swap(new, None)
        coins = [
            (row, -1) if won else (-1, row) for row, won in zip(rows.tolist(), wins, strict=True)
        ]
        return self._written(earlier, new, coins * (key.version > 2), len(earlier) + carried)

    def _swap(self, plan: Plan, arguable: Arguable | None) -> None:
        if self.leaks.fixed:
            spare = self.shuffled[: 20 * self.budget]
            exchange_inputs(plan, self.key, self.groups, spare, self.rng)
        if self.leaks.fixed and isinstance(self.trigger, Weaver):
            runners_up = arguable.runners_up if arguable else None
            improve_sources(plan, self.key, self.groups, self.placing, runners_up)

    def _written(
        self, earlier: Plan, new: Plan, coins: list[tuple[int, int]], kept: int | None
    ) -> Marked:
        sample, key, groups = self.sample, self.key, self.groups
        plan = np.concatenate([earlier, new])
        cells = rewrite(sample, plan, key, self.trigger, groups, self.ids, self.leaks.mirrors)
        false = (plan["target"] != COVER) & (plan["target"] != groups[plan["source"]])
        key = key.having(ledger=ledger_after(key, sample, self.ids, earlier, new, cells, coins))
        numbers = sample.numbers
        edits = Edits({numbers.item(row): each for row, each in cells.items()}, sample=sample)
        marks = dict(zip(numbers[plan["row"]].tolist(), plan["mark"].tolist(), strict=True))
        return Marked(
            key,
            edits,
            marks,
            int(false.sum()),
            self.leaks.fixed,
            kept,
            enough_rows=self.needs.enough_rows,
        )
