"""From an Arrow table to a key and a set of edits. Datasets and files both come through here."""

import secrets
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features
from numpy.typing import NDArray

from dip_hf import keyed, triggers
from dip_hf.errors import DipError
from dip_hf.key import LEDGER_ENTRY, Key, Ledger
from dip_hf.marking import versions
from dip_hf.marking.budget import allowances, false_label_limit, rows_at
from dip_hf.marking.choose import Pool, embed_pool, representatives_first
from dip_hf.marking.columns import Columns, features_of, infer_columns
from dip_hf.marking.design import candidates_of, design_key, stamps_of
from dip_hf.marking.options import Options
from dip_hf.marking.plan import COVER, Dealer, Plan, exchange_inputs, sort_targets
from dip_hf.marking.rewrite import Edits, rewrite
from dip_hf.marking.rows import Indices, Rows, hash_cell, plain_types, row_ids
from dip_hf.marking.survey import Survey
from dip_hf.marking.tells import Tells, find_tells, labels_in_runs
from dip_hf.tasks.base import Task


@dataclass(frozen=True)
class Marked:
    """A key, and the changes that go with it."""

    key: Key
    edits: Edits = field(repr=False)
    plan: Plan = field(repr=False, compare=False)
    rows: int
    labels_changed: int
    """Rows whose label or reply no longer fits their input."""
    inputs_exchanged: bool
    earlier_marked_rows: int | None
    """With `extend`: how many of the earlier release's marked rows this version has."""

    @property
    def rows_changed(self) -> int:
        return len(self.edits)

    @property
    def floor(self) -> float:
        return self.key.floor

    def summary(self) -> dict[str, object]:
        """What was done. It holds nothing that leads to a marked row."""
        settings = self.key.settings
        limit = 0.0 if settings.clean_label else false_label_limit(settings.rate, self.key.marks)
        return {
            "task": settings.task,
            "mode": settings.mode,
            "input_columns": list(settings.input_columns),
            "label_column": settings.label_column,
            "rows": self.rows,
            "rows_changed": self.rows_changed,
            "labels_changed": self.labels_changed,
            "inputs_exchanged": self.inputs_exchanged,
            "earlier_marked_rows": self.earlier_marked_rows,
            "false_label_limit": None if settings.task == "generation" else limit,
            "marks": self.key.marks,
            "floor": self.floor,
            "commitment": self.key.commitment,
        }

    def __str__(self) -> str:
        settings = self.key.settings
        columns = ", ".join(filter(None, (*settings.input_columns, settings.label_column)))
        changed = "given a false label" if self.inputs_exchanged else "labels changed"
        changed = "targets written" if settings.task == "generation" else changed
        lines = [
            f"Marked for {settings.task} ({columns}) in {settings.mode} mode.",
            f"{self.rows_changed:,} of {self.rows:,} rows changed, {self.labels_changed:,} "
            f"{changed}, {self.key.marks} marks. Smallest p this key can reach: {self.floor:.2g}.",
        ]
        if self.earlier_marked_rows is not None:
            lines.append(f"{self.earlier_marked_rows:,} marked rows are as in the earlier release.")
        if self.floor > settings.alpha:
            lines.append(f"That is above alpha = {settings.alpha:g}: it can never say 'detected'.")
        if self.inputs_exchanged:
            lines.append(
                "Row order, ids or file names follow the labels, so the marked rows keep their "
                "labels and swap inputs."
            )
        return "\n".join([*lines, f"Commitment, safe to publish: {self.key.commitment}"])


class Marker:
    """Each call of `mark` draws a new key. `rows` is the data, or that key's sample of it."""

    def __init__(
        self,
        data: pa.Table | Survey,
        features: Features,
        held_out: Dataset | None,
        options: Options,
        *,
        fixed_labels: bool = False,
    ) -> None:
        self.survey = data if isinstance(data, Survey) else None
        table = data.head if isinstance(data, Survey) else data
        if not len(table):
            raise DipError("The dataset has no rows.")
        self.options, self.held_out, self.fixed_labels = options, held_out, fixed_labels
        table = plain_types(table)
        self.rows = Rows(table, features, self._columns(table, features))
        self.trigger = self._trigger()
        self._pool: Pool | None = None

    def _columns(self, table: pa.Table, features: Features) -> Columns:
        options = self.options
        if options.extend is None:
            given = (options.task, options.input_columns, options.label_column)
        else:
            settings = options.extend.settings
            given = (settings.task, settings.input_columns, settings.label_column)
        return infer_columns(table, features, *given)

    def _trigger(self) -> triggers.Trigger:
        modality, given = self.rows.columns.layout.modality, self.options.trigger
        if self.options.extend is None:
            return triggers.resolve(given, modality)
        name = self.options.extend.settings.trigger
        trigger = triggers.resolve(given if name.startswith("custom:") else name, modality)
        if triggers.name_of(trigger) != name:
            raise DipError(f"The key was made with the trigger {name}. Pass that object again.")
        return trigger

    def design(self) -> tuple[Key, Indices]:
        options, earlier = self.options, self.options.extend
        secret = earlier.secret.get_secret_value() if earlier else options.secret
        secret = (secret or secrets.token_hex(32)).lower()
        if self.survey:
            columns, rate = self.rows.columns, (earlier.settings if earlier else options).rate
            sample = self.survey.sample(columns, secret, rate, earlier)
            # Later rows can spoil a column that the first ones showed as usable.
            infer_columns(
                sample.table,
                features_of(sample.table.schema),
                columns.task,
                columns.inputs,
                columns.label,
            )
            self.rows, self._pool = (
                Rows(sample.table, self.rows.features, columns, sample.census),
                None,
            )
        if earlier:
            return earlier, np.zeros(0, np.int64)
        return design_key(self.rows, self.held_out, options, self.trigger, secret)

    def _tells(self, task: Task, groups: Indices, rng: np.random.Generator) -> Tells:
        # A sample thins out short runs of one label, which the first rows still show.
        first = self.survey and replace(self.rows, table=plain_types(self.survey.head), census=None)
        if self.fixed_labels or (first and labels_in_runs(first.groups(task))):
            return Tells(fixed=True)
        return find_tells(self.rows, groups, rng)

    def mark(self) -> Marked:
        key, set_aside = self.design()
        rows, settings, task = self.rows, key.settings, key.blueprint.task
        secret = key.secret.get_secret_value()
        rng, salt = keyed.stream(secret, "rows"), keyed.row_salt(secret)
        groups = rows.groups(task)
        candidates = candidates_of(rows, groups)
        room = allowances(rows.class_sizes(task, groups[candidates]), settings.rate, key.marks)
        shuffled = rng.permutation(candidates[~np.isin(candidates, set_aside)])
        tells = Tells() if settings.clean_label else self._tells(task, groups, rng)
        hashes = rows.hashes(salt)
        ids = row_ids(hashes)

        dealer = Dealer(key, groups, room, tells.fixed or settings.clean_label, rows.can_rewrite)
        budget = rows_at(settings.rate, rows.total)
        if self.options.extend is None:
            plan = self._deal(dealer, shuffled, budget, rng)
            earlier, kept = plan[:0], None
        else:
            earlier = versions.replay(key, ids, hashes)
            plan = versions.deal_new_rows(dealer, ids, hashes, candidates, budget - len(earlier))
            kept = len(earlier) + int(np.isin(key.ledger.entries["marked"], hashes).sum())
        if tells.fixed:
            exchange_inputs(plan, key, groups, shuffled[: 20 * budget], rng)

        whole = np.concatenate([earlier, plan])
        stamps = stamps_of(self.trigger, key.blueprint.triggers)
        edits = rewrite(rows, whole, key, stamps, groups, ids, tells.mirrors)
        false = (whole["target"] != COVER) & (whole["target"] != groups[whole["source"]])
        key = key.model_copy(update={"ledger": self._ledger(key, plan, edits, ids, salt)})
        edits = dict(zip(rows.numbers(list(edits)).tolist(), edits.values(), strict=True))
        whole["row"], whole["source"] = rows.numbers(whole["row"]), rows.numbers(whole["source"])
        return Marked(key, edits, whole, rows.total, int(false.sum()), tells.fixed, kept)

    def _deal(self, dealer: Dealer, order: Indices, budget: int, rng: np.random.Generator) -> Plan:
        key = dealer.key
        if self.options.selection == "kmeans":
            self._pool = self._pool or embed_pool(self.rows, order, budget, self.options.encoder)
            order = representatives_first(self._pool, order, budget, rng)
        dealer.deal(order, budget)
        plan = dealer.plan()
        if len(plan) < 2 * key.marks:
            raise DipError(
                f"Only {len(plan)} rows could be marked. Images with several frames (such as "
                "MPO), interlaced PNG and 16-bit colour cannot be saved again in their own form, "
                "so they are never chosen: convert them first."
            )
        # Where every class is a target, a row's own class already decides which one it can get.
        free = key.avoided == key.written and not dealer.fixed_labels
        if free and key.settings.mode == "hard":
            axis = self._pool.axis(plan["row"]) if self._pool else dealer.groups[plan["row"]] * 1.0
            sort_targets(plan, key, axis)
        return plan

    def _ledger(
        self, key: Key, plan: Plan, edits: Edits, ids: NDArray[np.uint64], salt: int
    ) -> Ledger:
        entries = np.zeros(len(plan), LEDGER_ENTRY)
        entries["row"], entries["source"] = ids[plan["row"]], ids[plan["source"]]
        entries["mark"], entries["target"] = plan["mark"], plan["target"]
        column = self.rows.columns.inputs[0]
        entries["marked"] = [hash_cell(edits[row][column], salt) for row in plan["row"].tolist()]
        spared = np.union1d(key.ledger.spared_rows, ids[versions.is_low(ids, key.settings.rate)])
        return Ledger.of(np.concatenate([key.ledger.entries, entries]), spared)
