"""The tables of docs/extraction.md."""

import numpy as np
from studies import fill, full_results, measured

from dip_hf.lab.summary import Group, p_text, shown, table

KINDS = {"protected": "`protect`", "unshared": "`sharing=False`", "unmarked": "No mark"}
KINDS |= {"hard": "Dataset marked at 1%"}
# The appendix's Table 5: accuracy and watermark accuracy, of the model and then of its copy.
TABLE_5 = {
    128: (98.90, 98.70, 98.86, 96.56),
    64: (98.82, 98.04, 98.82, 93.80),
    32: (98.74, 96.94, 98.68, 95.62),
    16: (98.62, 94.20, 98.58, 94.48),
    8: (98.56, 93.76, 98.24, 69.46),
    4: (92.46, 81.94, 85.46, 27.30),
}
# Its Table 4 and the text below it: a clean model, and a watermarked one.
TABLE_4 = {
    "lof": (72.66, 73.91),
    "isolation-forest": (67.03, 59.38),
    "neural-cleanse": (1.34, 1.58),
}


def _set(group: Group) -> str:
    settings = group["settings"]
    if group["watermark"] in ("hard", "unmarked"):
        return ""
    usual = "patch on a 7" if group["dataset"] == "mnist" else "leading phrase"
    return f"from {settings['ood']}" if "ood" in settings else usual


def _copy(group: Group) -> tuple[str, ...]:
    return f"{group.utility:.2f}", shown(group.mean("wsr"), ".1%"), p_text(group.median())


def main_table(groups: list[Group]) -> str:
    rows = [
        (
            *(KINDS[group["watermark"]], _set(group), len(group.results)),
            *(shown(group.mean("source accuracy"), ".2f"), p_text(group.median("source p"))),
            *(*_copy(group), p_text(min(group.values("p_value"))), p_text(group.worst)),
        )
        for group in groups
    ]
    header = ["Mark", "Watermark set", "Keys", "Model's accuracy", "Model's p", "Copy's accuracy"]
    return table([*header, "Copy's WSR", "Copy's p", "Best", "Worst"], rows)


def sizes_table(groups: list[Group]) -> str:
    rows = []
    for group in groups:
        size = group["settings"]["decision_size"]
        ours = (
            group["source accuracy"],
            100 * group["source WSR"],
            group.utility,
            100 * group["wsr"],
        )
        cells = (f"{a:.1f} ({b:.1f})" for a, b in zip(ours, TABLE_5[size], strict=True))
        rows.append((size, *cells, p_text(group.median())))
    header = ["Model's accuracy", "Model's WSR", "Copy's accuracy", "Copy's WSR", "Copy's p"]
    return table(["Layer size", *header], rows)


def detection_table(groups: list[Group]) -> str:
    found, rows = {(group["attack"], group["watermark"]): group for group in groups}, []
    for name, theirs in TABLE_4.items():
        figure, scale = (
            ("anomaly index", 1) if name == "neural-cleanse" else ("answers flagged", 100)
        )
        ours = (scale * np.array(found[name, w].values(figure)) for w in ("unmarked", "protected"))
        cells = (f"{a.mean():.1f} ± {a.std():.1f} ({b})" for a, b in zip(ours, theirs, strict=True))
        rows.append((name, figure + ", %" * (scale > 1), *cells))
    return table(["Detector", "Figure", "Clean model", "Protected model"], rows)


def sweeps_table(groups: list[Group]) -> str:
    def name(group: Group) -> str:
        size, place = group["settings"].get("spot", (0, ""))
        return f'`Spot({size}, "{place}")` on a 7' if size else f"`{group['attack']}`"

    rows = [(name(group), f"{group['rows']:,}", *_copy(group)) for group in groups]
    return table(["Case", "Rows", "Copy's accuracy", "Copy's WSR", "Copy's p"], rows)


def write_report() -> None:
    for name, make, studies in (
        ("mnist", main_table, ["mnist", "mnist-others"]),
        ("sst2", main_table, ["sst2"]),
        ("sizes", sizes_table, ["sizes"]),
        ("detection", detection_table, ["detection"]),
        ("sweeps", sweeps_table, ["removal", "copies", "spots"]),
    ):
        page = "extraction.md" if make is main_table else full_results("extraction")
        fill(page, name, make(measured("extraction", *studies)))
