"""A small CNN on MNIST or Fashion-MNIST (the paper's Tables II and III)."""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(dataset="ylecun/mnist", model="cnn", learning_rate=3e-3, batch_size=128, epochs=5),
)
run_experiment(run)
