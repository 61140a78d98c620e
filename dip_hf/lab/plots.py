"""Results as pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from dip_hf.lab.summary import Group

ALPHA = 0.001
MARKERS = "osD^vP*X"


def _save(figure: Figure, axes: Any, path: Path) -> None:
    axes.grid(alpha=0.25)
    if axes.get_legend_handles_labels()[0]:
        for text in figure.legend(loc="outside right upper", frameon=False).get_texts():
            text.set_parse_math(False)
    figure.savefig(path, dpi=110)


def _label(group: Group) -> str:
    return f"{group['attack']}, {100 * group['rate']:g}% {group.settings}".strip()


def plot_matrix(groups: Sequence[Group], path: Path) -> None:
    """The median p of each watermark under each attack."""
    groups = [group for group in groups if group.median() is not None]
    labels = list(dict.fromkeys(map(_label, groups)))
    figure = Figure((8.5, 1.2 + 0.26 * len(labels)), layout="constrained")
    axes = figure.subplots()
    for place, name in enumerate(dict.fromkeys(group["watermark"] for group in groups)):
        own = [group for group in groups if group["watermark"] == name]
        rows = [labels.index(_label(group)) for group in own]
        marker = MARKERS[place % len(MARKERS)]
        axes.scatter(
            np.array([g.median() for g in own]), rows, marker=marker, alpha=0.8, label=name
        )
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xscale="log", xlabel="Median p (left of the line: detected)")
    axes.axvline(ALPHA, color="black", linestyle="--", linewidth=1)
    axes.invert_yaxis()
    _save(figure, axes, path)


def plot_lines(
    lines: Mapping[str, Mapping[float, list[float]]], label: str, path: Path, scale: str = "linear"
) -> None:
    """Each line joins the medians of its p-values. The dots are single keys."""
    figure = Figure((9, 4.6), layout="constrained")
    axes = figure.subplots()
    for place, (name, points) in enumerate(lines.items()):
        places = sorted(points)
        medians = [sorted(points[x])[len(points[x]) // 2] for x in places]
        (line,) = axes.plot(places, medians, marker=MARKERS[place % len(MARKERS)], label=name)
        for x, values in points.items():
            axes.scatter([x] * len(values), values, s=8, alpha=0.45, color=line.get_color())
    axes.set(xscale=scale, yscale="log", xlabel=label, ylabel="p (below the line: detected)")
    if scale == "log":
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.axhline(ALPHA, color="black", linestyle="--", linewidth=1)
    _save(figure, axes, path)


def by_queries(group: Group) -> dict[float, list[float]]:
    fewer = [each["p_by_queries"] for each in group.results]
    return {int(n): [each[n] for each in fewer] for n in fewer[0]} | {100: group.values("p_value")}


def plot_queries(groups: Sequence[Group], path: Path) -> None:
    keyed = [group for group in groups if "p_by_queries" in group.results[0]]
    plain = [group for group in keyed if group["attack"] == "plain"] or keyed
    lines = {f"{group['watermark']}, {_label(group)}": by_queries(group) for group in plain[:12]}
    plot_lines(lines, "Queries", path)
