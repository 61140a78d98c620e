"""A chat model with LoRA, trained by trl on the assistant's turns of Dolly.

Rows whose prompt has more characters than 1.5 times --max-length are left out.
"""

from dip_hf.lab.corpora import as_chats, load_splits
from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="databricks/databricks-dolly-15k",
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        lora=16,
        batch_size=8,
        epochs=2,
        learning_rate=1e-3,
        max_length=512,
    ),
    on_cpu={"rows": 3000, "rate": 0.05, "test_rows": 100, "epochs": 1, "max_length": 36, "twin": 0},
)
run_experiment(run, as_chats(load_splits(run.dataset), longest=run.max_length * 3 // 2))
