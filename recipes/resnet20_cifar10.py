"""ResNet-20 on CIFAR-10, with flips and crops (the paper's Tables II and III)."""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="uoft-cs/cifar10",
        model="resnet20",
        trigger="patch",
        learning_rate=5e-3,
        batch_size=64,
        epochs=30,
        augment=1,
    ),
    on_cpu={"rows": 8000, "test_rows": 2000, "rate": 0.06, "epochs": 6},
)
run_experiment(run)
