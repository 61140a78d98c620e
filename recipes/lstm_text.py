"""An LSTM on IMDb or AG News (the paper's Table IX)."""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="fancyzhx/ag_news",
        model="lstm",
        learning_rate=5e-3,
        batch_size=64,
        epochs=5,
        max_length=200,
    ),
)
run_experiment(run)
