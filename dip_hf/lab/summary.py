"""Results over seeds, as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dip_hf.lab.catalog import ATTACKS, WATERMARKS

Result = dict[str, Any]
"""One cell's figures. A name with a space or a capital in it is an attack's own metric."""


@dataclass(frozen=True)
class Group:
    """The seeds of one cell."""

    results: list[Result]

    def __getitem__(self, name: str) -> Any:
        return self.results[0][name]

    def values(self, name: str) -> list[float]:
        return [each[name] for each in self.results if each.get(name) is not None]

    def mean(self, name: str) -> float | None:
        return float(np.mean(self.values(name))) if self.values(name) else None

    def median(self, name: str = "p_value") -> float | None:
        """Of an even number, the worse of the middle two."""
        values = sorted(self.values(name))
        return values[len(values) // 2] if values else None

    @property
    def worst(self) -> float | None:
        return max(self.values("p_value"), default=None)

    @property
    def utility(self) -> float:
        return float(np.mean([next(iter(each["utility"].values())) for each in self.results]))

    @property
    def cost(self) -> float | None:
        """What is lost against clean data and no attack: points of accuracy, or added error."""
        if not self["twin_utility"]:
            return None
        name = next(iter(self["utility"]))
        lost = [each["twin_utility"][name] - each["utility"][name] for each in self.results]
        return float(np.mean(lost)) * (1 if name == "accuracy" else -1)

    @property
    def settings(self) -> str:
        return ", ".join(f"{name} {_setting(value)}" for name, value in self["settings"].items())

    @property
    def own_metrics(self) -> str:
        names = [name for name in self.results[0] if " " in name or not name.islower()]
        return ", ".join(
            f"{name} {p_text(self.median(name))}"
            if "p" in name.replace(",", "").split()
            else f"{name} {self.mean(name):.3g}"
            for name in names
            if self.values(name)
        )


def _setting(value: Any) -> str:
    if isinstance(value, list):
        return "/".join(map(_setting, value))
    return f"{value:.2g}" if isinstance(value, float) else str(value)


def grouped(results: Iterable[Result]) -> list[Group]:
    groups = defaultdict(list)
    for result in results:
        names = ("watermark", "attack", "rate", "settings", "control_of", "model", "rows")
        groups[repr([result[name] for name in names])].append(result)
    return list(map(Group, groups.values()))


def p_text(value: float | None) -> str:
    return shown(value, ".2g" if (value or 0) >= 0.01 else ".0e").replace("e-0", "e-")


def shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return " ".join(str(value).split()).replace("|", "\\|").replace("<", "&lt;")

    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def matrix_table(groups: Iterable[Group]) -> str:
    header = ["Watermark", "Attack", "Rate", "Seeds", "Median p", "Worst p", "WSR", "DS", "Cost"]
    rows = [
        (
            ", ".join(filter(None, (group["watermark"], group.settings))),
            *(group["attack"], f"{100 * group['rate']:g}%", len(group.results)),
            *(p_text(group.median()), p_text(group.worst)),
            *(shown(group.mean("wsr"), ".0%"), shown(group.mean("ds"), ".2f")),
            *(shown(group.cost, ".1f"), group.own_metrics),
        )
        for group in groups
    ]
    return table([*header, "Own metrics"], rows)


def controls_table(groups: Iterable[Group]) -> str:
    rows = []
    for group in groups:
        control = (ATTACKS | WATERMARKS)[group["control_of"]].control
        assert control is not None
        passed = sum(group.values("passed"))
        outcome = "passed" if passed == len(group.results) else "FAILED"
        measured = f"{group.median(control.figure):.2g}"
        rows.append((group["control_of"], control, measured, shown(group.cost, ".1f"), outcome))
    return table(["Method", "Control", "Measured", "Cost", "Outcome"], rows)


def tables(results: Sequence[Result]) -> str:
    groups = grouped(results)
    parts = [
        make(some)
        for make, some in (
            (matrix_table, [group for group in groups if not group["control_of"]]),
            (controls_table, [group for group in groups if group["control_of"]]),
        )
        if some
    ]
    return "\n\n".join(parts)
