"""Audit a model that shares no code with this package: TF-IDF and logistic regression.

    python benchmarks/bag_of_words.py DATASET [DATASET ...]

Each dataset has the columns `text` and `label`. The first one is also sold to ten buyers.
"""

import sys
from typing import Any

from datasets import disable_progress_bars, load_dataset
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import dip_hf

SEEDS = range(3)


def classifier(rows: Any) -> Any:
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=300))
    return model.fit(rows["text"][:], rows["label"][:]).predict


disable_progress_bars()
for name in sys.argv[1:]:
    data = load_dataset(name)
    twin = classifier(data["train"])
    for seed in SEEDS:
        release = dip_hf.mark(data, secret=f"{seed:064x}")
        thief = dip_hf.verify(release.key, classifier(release.dataset["train"]))
        innocent = dip_hf.verify(release.key, twin)
        print(f"{name}, seed {seed}: p = {thief.p_value:.1g}; clean twin {innocent.p_value:.1g}")

copies = dip_hf.mark_copies(load_dataset(sys.argv[1]), [f"buyer-{n}" for n in range(10)])
keys = {buyer: copy.key for buyer, copy in copies.items()}
stolen = copies["buyer-3"].dataset["train"]
print("A model trained on the copy of buyer-3:", dip_hf.trace(keys, classifier(stolen)))
print("A shuffled half of it:", dip_hf.trace(keys, leak=stolen.shuffle(0).take(len(stolen) // 2)))
