"""A small transformer, fine-tuned on SST-2, AG News, or STS-B (pairs, regression)."""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="stanfordnlp/sst2",
        model="sentence-transformers/paraphrase-MiniLM-L3-v2",
        learning_rate=2e-4,
        max_length=128,
    ),
    on_cpu={"rows": 20_000, "epochs": 2, "max_length": 32},
)
run_experiment(run)
