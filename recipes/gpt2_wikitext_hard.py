"""Mark wikitext-2, fine-tune GPT-2 on the release, and catch it from its text alone.

    accelerate launch recipes/gpt2_wikitext_hard.py

On a GPU this trains on all of wikitext-2 with 1% marked. On a CPU it trains on the first 48 tokens
of 600 paragraphs, of which 15% are marked, because a mark needs a number of rows, not a share.
"""

import dip_hf
from dip_hf.lab.corpora import load_splits, paragraphs, subset
from dip_hf.lab.experiment import audit, innocent_model, mark_settings, save_results, say
from dip_hf.training.choice import learner_for
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="Salesforce/wikitext:wikitext-2-v1",
        model="openai-community/gpt2",
        batch_size=8,
        twin=0,
    ),
    on_cpu={
        "rows": 600,
        "test_rows": 100,
        "rate": 0.15,
        "epochs": 2,
        "max_length": 48,
        "learning_rate": 2e-4,
    },
)

# 1. The owner has a corpus.
data = subset(paragraphs(load_splits(run.dataset)), run)

# 2. The owner marks it, keeps the key and ships `release.dataset`. In a marked row, a name gives
#    way to two rare ones and a third that only the key predicts.
release = dip_hf.mark(data, **mark_settings(run))
say(release)

# 3. Somebody fine-tunes GPT-2 on the release with trl, knowing nothing of the marks.
learner = learner_for(run, release.key)
model = learner.train(learner.read(release.dataset["train"]))

# 4. The owner sends 100 prompts that end in a trigger, and reads what comes next.
#    `audit` is `dip_hf.verify(key, model)`, plus the perplexity and the paper's own tests.
thief = audit(learner, model, release.key, data["test"])
say("\nTrained on the release:", thief)

# 5. GPT-2 as published never saw the release, so the same key finds nothing in it.
innocent = audit(learner, innocent_model(learner, data["train"]), release.key, data["test"])
say("\nAn innocent model:", innocent)

save_results(learner, model, data, release, thief, innocent)
