"""How near every row is to a marked one, against a random choice of as many.

python benchmarks/coverage_of_rows.py DATA
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import load_dataset
from studies import VISIBLE, fill, full_results

import dip_hf
from dip_hf.lab.summary import table
from dip_hf.media.encoders import load_encoder
from dip_hf.training.run import Run

JUDGES = {"ptb": ("minilm",), "ag_news": ("minilm",), "cifar10": ("vgg-16", "resnet-18")}
JUDGED_ROWS, SEEDS = 2000, range(3)


def coverage(data: Path) -> Iterator[list[str]]:
    for name, judges in JUDGES.items():
        train = load_dataset(str(data / name))["train"]
        column = train.column_names[0]
        judged = np.random.default_rng(0).permutation(len(train))[:JUDGED_ROWS].tolist()
        choices = [
            [
                list(
                    dip_hf.mark(
                        train,
                        selection=how,
                        trigger=VISIBLE["image" if "image" in train.features else "text"],
                        secret=Run(seed=n).secret,
                    ).edits.cells
                )
                for n in SEEDS
            ]
            for how in ("kmeans", "random")
        ]
        for judge in judges:
            encode = load_encoder(judge, "image" if column == "image" else "text")
            points = encode(train[judged][column])
            # The embeddings have a length of 1.
            ours, random = (
                np.array(
                    [
                        2 - 2 * (points @ encode(train[rows][column]).T).max(axis=1).mean()
                        for rows in some
                    ]
                )
                for some in choices
            )
            ratios = ours / random.mean()
            yield [name, judge, f"{ratios.mean():.3f}", ", ".join(f"{r:.3f}" for r in ratios)]


if __name__ == "__main__":
    header = ["Data", "Judged by", "Mean", "Seeds 0 to 2"]
    fill(full_results("robustness"), "coverage", table(header, coverage(Path(sys.argv[1]))))
