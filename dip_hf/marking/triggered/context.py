"""What a trigger is shown of the data."""

from dip_hf.common.types import Indices, Item
from dip_hf.data.sample import Sample
from dip_hf.kinds.generative import Generative
from dip_hf.stats import keyed
from dip_hf.triggers import Context, Trigger
from dip_hf.triggers.base import Weaver
from dip_hf.triggers.corpus import Corpus

SAMPLES = {"text": 5000, "image": 16}
# The words of this many rows are counted, if the trigger asks for them.
MOST_COUNTED, LONGEST = 20_000, 500


class Contexts:
    """Buyers' copies have the same candidates, so their words are counted once."""

    def __init__(self) -> None:
        self._corpora: dict[bytes, Corpus] = {}

    def of(self, sample: Sample, candidates: Indices, secret: str, trigger: Trigger) -> Context:
        kind = sample.carrier
        if isinstance(trigger, Weaver):
            if (name := candidates.tobytes()) not in self._corpora:
                self._corpora[name] = _corpus(sample, candidates)
            corpus = self._corpora[name]
            items = corpus.inputs
        else:
            rng, count = keyed.stream(secret, "samples"), min(len(candidates), SAMPLES[kind.medium])
            corpus, items = Corpus(), _starts(sample, rng.choice(candidates, count, replace=False))
        generates, rng = kind.task == "generation", keyed.stream(secret, "triggers")
        return Context(rng, items, generates, usable_rows=len(candidates), corpus=corpus)


def _starts(sample: Sample, rows: Indices) -> list[Item]:
    return [item[:LONGEST] if isinstance(item, str) else item for item in sample.items(rows)]


def _corpus(sample: Sample, candidates: Indices) -> Corpus:
    # The hashes are salted, so their order is a random one.
    kind, some = sample.kind, candidates[sample.hashes[candidates].argsort()[:MOST_COUNTED]]
    if isinstance(kind, Generative) and kind.has_reply:
        return Corpus(_starts(sample, some), [kind.reply(r)[:LONGEST] for r in sample.take(some)])
    return Corpus(_starts(sample, some))
