"""Protect BERT on SST-2 or IMDb, and distil it. Its pooler and classifier are the two-layer head.

--ood Yelp/yelp_review_full takes the watermark set from Yelp, in place of a leading phrase.
"""

from dip_hf.lab.extraction import run_extraction
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="stanfordnlp/sst2",
        model="google-bert/bert-base-uncased",
        rate=0.05,
        learning_rate=5e-5,
        max_length=128,
    ),
    on_cpu={
        "model": "sentence-transformers/paraphrase-MiniLM-L3-v2",
        "rows": 20_000,
        "epochs": 2,
        "learning_rate": 3e-4,
        "max_length": 32,
    },
)
run_extraction(run)
