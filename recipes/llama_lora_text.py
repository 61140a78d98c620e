"""LLaMA with LoRA on IMDb or AG News (the paper's Table IX).

LLaMA-2 is gated, and too large for a CPU. There SmolLM2, which has its architecture, stands in.
"""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="fancyzhx/ag_news",
        model="meta-llama/Llama-2-7b-hf",
        lora=16,
        learning_rate=2e-4,
        batch_size=8,
        epochs=2,
    ),
    on_cpu={
        "model": "HuggingFaceTB/SmolLM2-135M",
        "rows": 500,
        "test_rows": 200,
        "rate": 0.25,
        "max_length": 48,
        "learning_rate": 1e-3,
    },
)
run_experiment(run)
