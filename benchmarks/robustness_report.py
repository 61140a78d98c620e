"""The tables and plots of docs/robustness.md."""

from studies import RESULTS, fill, full_results, measured

from dip_hf.lab.plots import by_queries, plot_matrix
from dip_hf.lab.summary import Group, controls_table, p_text, shown, table

PAPER_ORDER = ("dvbw", "ubw", "dw", "cbw", "taggants", "hard", "soft")
# The DIP paper's Tables VI to VIII, on CIFAR-10: our figure's name, its format, and their values.
CLEANSING = {
    "scan": ("J*", ".1f", (8.9, 0.9, 1.2, 6.1, 1.2, 2.5, 1.4)),
    "beatrix": ("R*", ".1f", (1.9, 1.0, 1.2, 1.7, 1.0, 1.3, 1.2)),
    "asset": ("AUC", ".2f", (0.87, 0.56, 0.31, 0.76, 0.35, 0.59, 0.38)),
}
TRAINING = {
    "dp-sgd": ("wsr", ".0%", (0.907, 0.384, 0.731, 0.883, 0.398, 0.921, 0.895)),
    "abl": ("wsr", ".0%", (0.289, 0.686, 0.780, 0.203, 0.405, 0.915, 0.942)),
    "none": ("wsr", ".0%", (0.352, 0.236, 0.723, 0.365, 0.442, 0.729, 0.959)),
    "cbd": ("wsr", ".0%", (0.029, 0.194, 0.783, 0.062, 0.427, 0.766, 0.924)),
}
SCREENING = {
    "strip": ("TPR at 5% FPR", ".0%", (0.991, 0.053, 0.092, 0.966, None, 0.064, 0.014)),
    "beatrix-online": ("TPR at 5% FPR", ".0%", (0.516, 0.058, 0.033, 0.474, None, 0.051, 0.034)),
}
CONTROLS = [f"{kind}-controls" for kind in ("attack", "text", "watermark", "generation")]
SWEEPS = [f"sweep-{name}" for name in ("rate", "proportions", "targets", "mu")]


def _figures(group: Group) -> list[str]:
    rates = shown(group.mean("wsr"), ".0%"), shown(group.mean("ds"), ".2f")
    return [p_text(group.median()), p_text(group.worst), *rates, shown(group.cost, ".1f")]


def default_mark(groups: list[Group]) -> str:
    rows = []
    for group in groups:
        rows.append((group["attack"], len(group.results), *_figures(group), group.own_metrics))
    return table(
        ["Attack", "Keys", "Median p", "Worst p", "WSR", "DS", "Cost", "Own metrics"], rows
    )


def _p(group: Group) -> str:
    """The valid test's, or in italics the published one's where there is no valid test."""
    return p_text(group.median()) if group.median() else f"*{p_text(group.median('published p'))}*"


def beside_the_paper(groups: list[Group], columns: dict[str, tuple[str, str, tuple]]) -> str:
    found = {(group["watermark"], group["attack"]): group for group in groups}
    rows = []
    for name in (*PAPER_ORDER, "dvbw-keyed"):
        cells = [name]
        for attack, (figure, style, paper) in columns.items():
            theirs = dict(zip(PAPER_ORDER, paper, strict=True)).get(name)
            group = found[name, attack]
            cells += [f"{shown(group.mean(figure), style)} ({shown(theirs, style)})", _p(group)]
        rows.append(cells)
    titles = [
        (f"{attack} {spec[0].replace('wsr', 'WSR')}", "p") for attack, spec in columns.items()
    ]
    return table(["Watermark", *(title for pair in titles for title in pair)], rows)


def unattacked(groups: list[Group]) -> str:
    rows = [
        (
            *(group["dataset"], group["watermark"], group.results[0].get("marks", "-")),
            *(p_text(group.median()), p_text(group.median("published p"))),
            *(shown(group.mean("wsr"), ".0%"), shown(group.cost, ".1f")),
        )
        for group in groups
        if group["attack"] == "plain"
    ]
    return table(["Data", "Watermark", "Marks", "p", "Published p", "WSR", "Cost"], rows)


def sweeps(groups: list[Group]) -> str:
    def name(group: Group) -> str:
        shares = group["settings"].get("proportions", ())
        return f"{len(shares)} equal targets" if len(shares) > 2 else group.settings

    rows = [
        (
            group["dataset"],
            f"{100 * group['rate']:g}%",
            name(group),
            len(group.results),
            *_figures(group),
        )
        for group in groups
    ]
    return table(
        ["Data", "Rate", "Setting", "Keys", "Median p", "Worst p", "WSR", "DS", "Cost"], rows
    )


def queries(groups: list[Group]) -> str:
    plain = {group["dataset"]: by_queries(group) for group in groups if group["attack"] == "plain"}
    rows = [
        (name, *(p_text(sorted(p)[len(p) // 2]) for p in at.values())) for name, at in plain.items()
    ]
    return table(["Queries", *map(str, next(iter(plain.values())))], rows)


def write_report() -> None:
    def put(name: str, content: str) -> None:
        fill(full_results("robustness"), name, content)

    fashion, texts = (
        measured("robustness", "fashion"),
        measured("robustness", "sst2", "sst2-rewritten"),
    )
    baselines = measured("robustness", "baselines")
    fill("robustness.md", "fashion", default_mark(fashion))
    fill("robustness.md", "sst2", default_mark(texts))
    for name, columns in (("VI", CLEANSING), ("VII", TRAINING), ("VIII", SCREENING)):
        put(f"table {name}", beside_the_paper(baselines, columns))
    put("unattacked", unattacked(baselines + measured("robustness", "sst2-baselines")))
    put("controls", controls_table(measured("robustness", *CONTROLS)))
    put("sweeps", sweeps(measured("robustness", *SWEEPS, "selection")))
    put("queries", queries(fashion + texts))
    plot_matrix(baselines, RESULTS / "robustness" / "matrix.png")
