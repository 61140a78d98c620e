"""Protect ResNet-50 on CIFAR-100, or on a Tiny-ImageNet folder, and distil it."""

from dip_hf.lab.corpora import load_splits
from dip_hf.lab.extraction import run_extraction
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="uoft-cs/cifar100",
        model="microsoft/resnet-50",
        rate=0.05,
        learning_rate=5e-4,
        batch_size=64,
        image_size=64,
        epochs=20,
    ),
    on_cpu={"rows": 5000, "test_rows": 1000, "rate": 0.1, "image_size": 32, "epochs": 2},
)
splits = load_splits(run.dataset)
if "coarse_label" in splits["train"].column_names:
    splits = splits.remove_columns("coarse_label")
run_extraction(run, splits)
