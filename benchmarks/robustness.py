"""Run the lab's matrix, controls and sweeps, and write the tables of docs/robustness.md."""

from robustness_report import write_report
from studies import Study, run_studies

from dip_hf.lab.catalog import ATTACKS, SWEEPS, WATERMARKS
from dip_hf.lab.runner import controls, matrix

PAPER = ["plain", "scan", "beatrix", "asset", "strip", "beatrix-online"]
PAPER += ["dp-sgd", "abl", "none", "cbd"]
MORE = ["rotation", "crop", "brightness", "pgd", "asset+cbd", "mm-bd", "ted", "cleanlab"]
MORE += ["fine-tune"]
BASELINES = ["soft", "dvbw", "dvbw-keyed", "cbw", "ubw", "dw", "taggants"]
FASHION = "fashion_mnist"
LANGUAGE = {"epochs": 2, "batch_size": 8, "max_length": 48}


def cells(watermarks: list[str], attacks: list[str], sweep: str | None = None) -> list:
    return matrix(watermarks, attacks, [0.01], [0], sweep)


STUDIES = {
    "fashion": Study(FASHION, cells(["hard"], PAPER + MORE), keys=3),
    "sst2": Study("sst2", cells(["hard"], PAPER + MORE), keys=3),
    "sst2-rewritten": Study("sst2", cells(["hard"], ["onion", "paraphrase"]), keys=1),
    "baselines": Study(
        FASHION,
        cells(["hard", *BASELINES], PAPER) + cells(["single", "cbw-keyed"], ["plain"]),
        rows=20_000,
        keys=1,
    ),
    "sst2-baselines": Study(
        "sst2", cells(["soft", "single", "dvbw", "dvbw-keyed", "cbw", "ubw"], ["plain"]), keys=1
    ),
    "attack-controls": Study(FASHION, controls([], ATTACKS, 0), rows=20_000, keys=1),
    "watermark-controls": Study(FASHION, controls(WATERMARKS, [], 0), keys=1),
    "text-controls": Study("ag_news", controls([], ["onion", "paraphrase"], 0), keys=1),
    "generation-controls": Study(
        "wikitext2", controls(["functionmarker"], [], 0), LANGUAGE, rows=400, keys=1
    ),
    **{
        f"sweep-{name}": Study(FASHION, cells(["hard"], ["plain"], name), rows=20_000, keys=1)
        for name in SWEEPS
        if name not in ("queries", "mu", "selection")
    },
    "sweep-mu": Study(FASHION, cells(["hard"], ["plain"], "mu"), keys=1),
    "selection": Study(FASHION, matrix(["hard"], ["plain"], [0.001], [0], "selection"), keys=3),
}

if __name__ == "__main__":
    run_studies("robustness", STUDIES, __doc__)
    write_report()
