"""Follow each kind of mark into a distilled copy, and write the tables of docs/extraction.md."""

from typing import Any

from extraction_report import write_report
from studies import Study, run_studies

from dip_hf.lab.runner import Cell

FASHION, YELP, SEVENS = (
    {"ood": "fashion_mnist"},
    {"ood": "yelp"},
    {"source_class": "7", "trigger": "patch"},
)
LONG, LONGER = {"epochs": 5}, {"epochs": 10}
DETECTORS = ("lof", "isolation-forest", "neural-cleanse")
COPIES = ("small", "conv1", "conv2", "conv3", "conv4")
REMOVALS = [f"extract+prune:{share}" for share in (0.5, 0.8, 0.9)] + ["extract+fine-prune:0.8"]
REMOVALS += [f"quantize:{levels}" for levels in (1000, 100, 10, 2)]
SPOTS = [*((size, "middle") for size in (1, 2, 3, 4)), (4, "corner")]


def protected(attack: str = "extract", **settings: Any) -> Cell:
    return Cell("protected", attack, 0.05, settings=settings)


def compared(*kinds: dict[str, str]) -> list[Cell]:
    cells = [Cell(n, "extract", 0.05, settings=k) for n in ("protected", "unshared") for k in kinds]
    return [*cells, Cell("unmarked", "extract"), Cell("hard", "extract")]


def on_a_third(cells: list[Cell]) -> Study:
    return Study("mnist", cells, LONG, rows=20_000, keys=1)


SIZES = [protected(**FASHION, decision_size=size) for size in (128, 64, 32, 16, 8, 4)]
STUDIES = {
    "mnist": Study("mnist", [protected(**FASHION)], LONGER, keys=3),
    "mnist-others": Study("mnist", compared(FASHION, SEVENS)[1:], LONGER, keys=1),
    "sst2": Study("sst2", compared({}, YELP), keys=3),
    "sizes": Study("mnist", SIZES, LONG, keys=1),
    "removal": Study("mnist", [protected(name, **FASHION) for name in REMOVALS], LONG, keys=1),
    "detection": Study(
        "mnist",
        [
            cell
            for name in DETECTORS
            for cell in (protected(name, **FASHION), Cell("unmarked", name))
        ],
        LONG,
        keys=3,
    ),
    "spots": on_a_third([protected(**SEVENS, spot=spot) for spot in SPOTS]),
    "copies": on_a_third([protected(f"extract:{name}", **FASHION) for name in COPIES]),
}

if __name__ == "__main__":
    run_studies("extraction", STUDIES, __doc__)
    write_report()
