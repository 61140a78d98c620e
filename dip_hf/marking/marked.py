"""What marking gives."""

from dataclasses import dataclass, field

from dip_hf.data.edits import Edits
from dip_hf.keys.key import Key
from dip_hf.marking.rate import false_label_limit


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

    @property
    def rows(self) -> int:
        return self.edits.sample.total

    @property
    def rows_changed(self) -> int:
        return len(self.edits.cells)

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
