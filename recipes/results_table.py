"""Rewrite the table in benchmarks/results/recipes/README.md from the JSON files beside it.

Each file is a recipe's output, under the name of that recipe.

python recipes/results_table.py
"""

import json
import re
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parents[1] / "benchmarks" / "results"
COLUMNS = (
    "Recipe|Data, model|Mode, trigger|Size|Marked|Utility (twin)|WSR|DS|Shares|p|Published p|"
    "Innocent model|Unrelated key|Paper: WSR / DS, p"
).split("|")


def short(p_value: float) -> str:
    return (
        f"{p_value:.2g}"
        if p_value == 0 or p_value >= 0.001
        else f"{p_value:.0e}".replace("e-0", "e-")
    )


def row(recipe: str, result: dict[str, Any], paper: dict[str, dict[str, str]]) -> list[str]:
    run, release, thief, innocent = (result[k] for k in ("run", "release", "thief", "innocent"))
    ((measure, value),) = thief["utility"].items()
    cut = f", {run['max_length']} tokens" if run["max_length"] < 256 else ""
    rows = f"{release['rows']:,} rows" if run["rows"] else f"all {release['rows']:,} rows"
    smaller = run["rows"] or cut or run["dataset"] in paper["stand-ins"]
    size = f"{'smaller' if smaller else 'full'}: {rows}{cut}, {run['epochs']} ep."
    other = f"{'' if run['twin'] else 'base '}{innocent['utility'][measure]:.2f}"
    unit = {"accuracy": "Acc.", "perplexity": "PPL", "mean absolute error": "MAE"}[measure]
    theirs = (" / ".join(map(short, audit["published"].values())) for audit in (thief, innocent))
    return [
        f"`{recipe}`",
        f"{run['dataset']}, {run['model']}",
        f"{run['mode']}, {release['trigger']}" + f", seed {run['seed']}" * bool(run["seed"]),
        size,
        f"{release['rows_changed']} ({100 * run['rate']:g}%)",
        f"{unit} {value:.2f} ({other})",
        f"{thief['wsr']:.0%}",
        "" if thief["ds"] is None else f"{thief['ds']:.2f}",
        "" if thief["ds"] is None else ":".join(f"{100 * s:.0f}" for s in thief["shares"]),
        f"**{short(thief['p_value'])}**",
        next(theirs),
        f"{short(innocent['p_value'])} ({next(theirs)})",
        short(result["unrelated_key"]["p_value"]),
        paper["compared with"].get(f"{run['dataset']}/{run['model']}", ""),
    ]


def main() -> None:
    paper = json.loads((RESULTS / "paper_figures.json").read_text("utf-8"))
    paths = sorted(RESULTS.glob("recipes/*.json"))
    results = (row(path.stem, json.loads(path.read_text("utf-8")), paper) for path in paths)
    rows = [COLUMNS, ["---"] * len(COLUMNS), *results]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    page = RESULTS / "recipes" / "README.md"
    between = r"(?<=<!-- table -->\n).*(?=<!-- /table -->)"
    page.write_text(re.sub(between, lambda _: table, page.read_text("utf-8"), flags=re.S), "utf-8")


if __name__ == "__main__":
    main()
