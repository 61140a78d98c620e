"""Protect networks with the default for images, distil them, and fill docs/extraction.md.

DATA holds the folders mnist and fashion_mnist.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset, load_dataset
from studies import Line, fill_tables, p_cells, secret
from torch import nn

import dip_hf
from dip_hf.training.learner import optimise
from dip_hf.training.networks import cnn, small
from dip_hf.training.run import Run

ROWS, SEEDS = 20_000, (401, 402, 403)
RUN = Run(epochs=8, batch_size=128, learning_rate=2e-3)


def perceptron(channels: int, side: int, outputs: int) -> nn.Module:
    hidden = (nn.Linear(channels * side**2, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU())
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, outputs))


def pixels_of(pictures: Any) -> Any:
    return torch.from_numpy(np.array([np.asarray(each) for each in pictures]))[:, None] / 255


def trained(build: Any, pixels: Any, targets: Any, seed: int) -> Any:
    torch.manual_seed(seed)
    model = build(1, pixels.shape[-1], 10)

    def loss_of(wrapped: Any, some: Any) -> Any:
        return nn.functional.cross_entropy(wrapped(pixels[some]), targets[some])

    optimise(model, loss_of, [1] * len(pixels), RUN)
    return model


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        self.data = data

    def _copied(self, rows: Dataset, test: Any, own: Any, copies: list[Any]) -> Iterator[Line]:
        pixels, found = pixels_of(rows["image"][:]), dict[Any, list[tuple[float, float]]]()
        model = trained(own, pixels, torch.tensor(rows["label"][:]), 0)
        for seed in SEEDS:
            protected = dip_hf.protect(model, rows, secret=secret(seed), batch_size=128)
            with torch.no_grad():
                answers = protected.model(pixels).softmax(dim=1)
            for build in copies:
                copy = trained(build, pixels, answers, seed)
                report = dip_hf.verify(protected.key, lambda p, c=copy: c(pixels_of(p)).argmax(1))
                right = copy(pixels_of(test["image"])).argmax(1) == torch.tensor(test["label"])
                found.setdefault(build, []).append(
                    (report.p_value, 100 * right.float().mean().item())
                )
        for build, each in found.items():
            p_values, accuracies = zip(*each, strict=True)
            yield [own.__name__, build.__name__, f"{np.mean(accuracies):.1f}", *p_cells(p_values)]

    def default(self) -> Iterator[Line]:
        for name in ("mnist", "fashion_mnist"):
            splits = load_dataset(str(self.data / name))
            rows, test = splits["train"].take(ROWS), splits["test"][:]
            for own, copies in ((perceptron, [perceptron, cnn]), (small, [small, perceptron])):
                yield from ([name, *line] for line in self._copied(rows, test, own, copies))


if __name__ == "__main__":
    header = ["Data", "Model", "Copy", "Copy's accuracy", "Median p", "Each key"]
    fill_tables(__doc__, "extraction", Benchmark, {"default": header})
