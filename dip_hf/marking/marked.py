"""What marking gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dip_hf.data.edits import Edits
from dip_hf.keys.key import Key
from dip_hf.kinds.record import AnyRow
from dip_hf.marking.rate import false_label_limit

MOST_COLUMNS = 6
# Withheld rows that the stand-in gets wrong. Each is worth about half a decade of p.
LEAST_TELLING_ROWS = 10


@dataclass(frozen=True)
class Marked:
    """A key, and the changes that go with it."""

    key: Key
    edits: Edits = field(repr=False, compare=False)
    marks: dict[int, int] = field(repr=False, compare=False)
    """The mark of each row that carries one."""
    labels_changed: int
    """Rows whose label or reply no longer fits their input."""
    inputs_exchanged: bool
    earlier_marked_rows: int | None
    """With `extend`: how many of the earlier release's marked rows this version has."""
    reason: str | None = field(default=None, kw_only=True)
    """Why the data got this mode, if the options named none."""
    enough_rows: int = field(default=0, kw_only=True)
    """For one mark with a trigger."""
    other_parts: tuple[Key, ...] = field(default=(), kw_only=True)

    @property
    def keys(self) -> tuple[Key, ...]:
        """All parts. `key` is the first."""
        return self.key, *self.other_parts

    def having(self, keys: Sequence[Key]) -> Self:
        return replace(self, key=keys[0], other_parts=tuple(keys[1:]))

    @property
    def rows(self) -> int:
        return self.edits.sample.total

    @property
    def rows_changed(self) -> int:
        return len(self.edits.cells)

    @property
    def rows_withheld(self) -> int:
        return len(self.edits.withheld)

    @property
    def floor(self) -> float:
        return self.key.floor

    @property
    def needs(self) -> str:
        """What an audit takes."""
        key = self.key
        if key.settings.mode != "silent":
            answers = "replies" if key.settings.task == "generation" else "answers"
            access = f"its {answers} alone" if key.settings.mode == "hard" else "its confidences"
            return f"An audit takes {key.usual_queries} queries, and needs of a suspect {access}."
        fewest, most = key.query_count(losses=True), key.query_count()
        queries = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
        return (
            f"An audit takes {queries} queries, and needs of a suspect {key.kind.access}. It shows "
            "a model that has fitted its training rows. Brief training, dropping the hardest rows, "
            "or a copy of the unmarked data weakens or removes the mark."
        )

    @property
    def weakness(self) -> str | None:
        """Why a thief may well be missed, if that can be seen without training one."""
        settings = self.key.settings
        if self._is_too_easy:
            return (
                "This mark is weak: few of the withheld rows are hard, so labels alone will show "
                "little. Audit with confidences or losses, mark more rows, or relabel rows "
                "in place of withholding them."
            )
        if settings.mode == "silent" or self.earlier_marked_rows is not None:
            return None
        marks = sum(key.marks for key in self.keys)
        taught = len(self.marks) * (settings.mu if settings.mode == "soft" else 1) / marks
        if taught < 2 / 3 * self.enough_rows:
            return (
                f"This mark is weak: each of its marks has {taught:.0f} rows, and a model learns "
                f"one reliably from {self.enough_rows}. Mark more rows, or choose a "
                "silent mark."
            )
        return None

    def summary(self) -> dict[str, object]:
        """What was done. It holds nothing that leads to a marked row."""
        settings = self.key.settings
        silent = settings.mode == "silent"
        limit = 0.0 if settings.clean_label else false_label_limit(settings.rate, self.key.marks)
        return {
            "task": settings.task,
            "mode": settings.mode,
            "reason": self.reason,
            "needs": self.needs,
            "weakness": self.weakness,
            "input_columns": list(settings.input_columns),
            "label_column": settings.label_column,
            "rows": self.rows,
            "rows_changed": self.rows_changed,
            "rows_withheld": self.rows_withheld,
            "labels_changed": self.labels_changed,
            "inputs_exchanged": self.inputs_exchanged,
            "earlier_marked_rows": self.earlier_marked_rows,
            "false_label_limit": None if silent or settings.task == "generation" else limit,
            "marks": self.key.marks,
            "queries": min(self.key.usual_queries, self.key.query_count()),
            "floor": self.floor,
            "commitment": self.key.commitment,
            "commitments": [key.commitment for key in self.keys],
        }

    def __str__(self) -> str:
        kind, settings = self.key.kind, self.key.settings
        inputs = [*kind.inputs[:MOST_COLUMNS], *["..."] * (len(kind.inputs) > MOST_COLUMNS)]
        columns = ", ".join(filter(None, (*inputs, kind.label)))
        task = kind.title if isinstance(kind, AnyRow) else kind.task
        done, *notes = self._silent_lines() if settings.mode == "silent" else self._trigger_lines()
        lines = [
            f"Marked for {task} ({columns}) in {settings.mode} mode.",
            f"{done} Smallest p this key can reach: {self.floor:.2g}.",
            *filter(None, (self.reason, *notes, self.needs, self.weakness)),
        ]
        if self.earlier_marked_rows is not None:
            lines.append(f"{self.earlier_marked_rows:,} marked rows are as in the earlier release.")
        if self.floor > settings.alpha:
            lines.append(f"That is above alpha = {settings.alpha:g}: it can never say 'detected'.")
        if self.other_parts:
            lines.append(f"The key has {len(self.keys)} parts, each with a share of the rows.")
        return "\n".join(
            [*lines, *(f"Commitment, safe to publish: {k.commitment}" for k in self.keys)]
        )

    def _trigger_lines(self) -> Iterator[str]:
        changed = "given a false label" if self.inputs_exchanged else "labels changed"
        changed = "targets written" if self.key.settings.task == "generation" else changed
        yield (
            f"{self.rows_changed:,} of {self.rows:,} rows changed, {self.labels_changed:,} "
            f"{changed}, {sum(key.marks for key in self.keys)} marks."
        )
        if self.inputs_exchanged:
            yield (
                "Row order, ids or file names follow the labels, so the marked rows keep their "
                "labels and swap inputs."
            )

    @property
    def _is_too_easy(self) -> bool:
        settings, pool = self.key.settings, self.key.blueprint.pool
        if not pool or settings.relabel or settings.task != "classification":
            return False
        missed = sum(row.expected[0] < 0 for row in pool.rows)
        return missed * float(self.key.drawn.mean()) < LEAST_TELLING_ROWS

    def _silent_lines(self) -> Iterator[str]:
        key = self.key
        if key.blueprint.pool and key.blueprint.pool.reorders:
            yield f"{self.rows_changed:,} of {self.rows:,} items got their choices reordered."
        elif key.settings.relabel:
            yield f"{self.labels_changed:,} of {self.rows:,} rows got their other arguable label."
        else:
            yield f"{self.rows_withheld:,} of {self.rows:,} rows withheld, and none changed."


def joined(parts: Sequence[Marked]) -> Marked:
    """The parts of a key change different rows of one sample."""
    first, marks, before = parts[0], dict[int, int](), 0
    for part in parts:
        marks |= {row: before + mark for row, mark in part.marks.items()}
        before += part.key.marks
    cells = {row: cells for part in parts for row, cells in part.edits.cells.items()}
    withheld = np.sort(np.concatenate([part.edits.withheld for part in parts]))
    earlier = [part.earlier_marked_rows for part in parts if part.earlier_marked_rows is not None]
    return replace(
        first.having([part.key for part in parts]),
        edits=Edits(cells, withheld, sample=first.edits.sample),
        marks=marks,
        labels_changed=sum(part.labels_changed for part in parts),
        earlier_marked_rows=sum(earlier) if earlier else None,
    )
