"""Measure how few marked rows give a verdict, and write the tables and plot of docs/strength.md."""

from strength_report import write_report
from studies import Study, run_studies

from dip_hf.lab.runner import Cell

SHARED_STEPS = ("dedupe+near-dedupe", "half")


def at(*rates: float) -> list[Cell]:
    return [Cell(rate=rate) for rate in rates]


def after(*steps: str) -> list[Cell]:
    return [Cell(attack=step) for step in (*steps, *SHARED_STEPS)] + [Cell("soft", "dedupe")]


CNN = {"model": "cnn", "epochs": 4}
LSTM = {"model": "lstm", "batch_size": 128}
LANGUAGE = {"epochs": 2, "batch_size": 8, "max_length": 48}
CHAT = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "lora": 16, "learning_rate": 1e-3}
SUBTLE, CLEAN_LABEL = Cell(settings={"trigger": "subtle"}), Cell("clean-label")
STUDIES = {
    "fashion": Study("fashion_mnist", [*at(0.001, 0.002), SUBTLE], CNN),
    "fashion-stand-in": Study("fashion_mnist", [*at(0.001, 0.002, 0.01), CLEAN_LABEL]),
    "fashion-cleaned": Study("fashion_mnist", after("jpeg", "resize", "augment")),
    "fashion-mixed": Study("fashion_mnist", at(0.01), sold_share=0.1),
    "cifar10": Study("cifar10", at(0.001, 0.002), CNN | {"augment": 1}),
    "cifar10-stand-in": Study("cifar10", at(0.001, 0.002)),
    "sst2": Study("sst2", [*at(0.001, 0.002), CLEAN_LABEL], LSTM),
    "sst2-stand-in": Study("sst2", at(0.001, 0.002, 0.01)),
    "sst2-cleaned": Study("sst2", after("normalise", "truncate")),
    "sst2-mixed": Study("sst2", at(0.01), sold_share=0.1),
    "wikitext2": Study("wikitext2", at(0.25), LANGUAGE, rows=400, keys=3),
    "dolly": Study("dolly", at(0.25), LANGUAGE | CHAT, rows=400, keys=3),
}


if __name__ == "__main__":
    write_report(run_studies("strength", STUDIES, __doc__))
