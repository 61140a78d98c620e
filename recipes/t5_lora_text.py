"""T5 with LoRA on IMDb or AG News (the paper's Table IX). It answers in words."""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="fancyzhx/ag_news",
        model="google-t5/t5-small",
        lora=16,
        learning_rate=2e-3,
        batch_size=16,
    ),
    on_cpu={"rows": 1200, "test_rows": 300, "rate": 0.15, "max_length": 48},
)
run_experiment(run)
