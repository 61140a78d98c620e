"""GPT-2 on a plain-text corpus, hard or soft (the paper's Tables IV and V).

--dataset Salesforce/wikitext:wikitext-2-v1, Salesforce/wikitext:wikitext-103-v1, or a folder
with Penn Treebank. Soft mode at the paper's budget is --mode soft --rate 0.04.
"""

from dip_hf.lab.corpora import load_splits, paragraphs
from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="Salesforce/wikitext:wikitext-103-v1",
        model="openai-community/gpt2",
        batch_size=8,
        epochs=2,
    ),
    on_cpu={
        "rows": 600,
        "test_rows": 100,
        "rate": 0.15,
        "max_length": 48,
        "learning_rate": 2e-4,
        "twin": 0,
    },
)
run_experiment(run, paragraphs(load_splits(run.dataset)))
