"""Protect a 4-layer CNN on MNIST with Fashion-MNIST, and distil it. --ood "" uses patches."""

from dip_hf.lab.extraction import run_extraction
from dip_hf.training.run import Run, parse_run

full = Run(
    dataset="ylecun/mnist",
    ood="zalando-datasets/fashion_mnist",
    model="cnn",
    rate=0.05,
    learning_rate=1e-3,
    batch_size=128,
    epochs=20,
)
run_extraction(
    parse_run(__doc__, full, on_cpu={"model": "small", "epochs": 5, "learning_rate": 3e-3})
)
