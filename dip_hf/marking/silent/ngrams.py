"""How predictable a text is, by the word counts of other rows. It stands in for a base model."""

import numpy as np

from dip_hf.common.types import Hashes, Indices, Scores
from dip_hf.data.ids import earlier_repeats
from dip_hf.media.tokens import Tokens

_MIX = np.uint64(0x9E3779B97F4A7C15)
# The share of a word's chance that comes from the row's own earlier words.
CACHE = 0.1


def _chained(earlier: Hashes, last: Hashes) -> Hashes:
    return earlier * _MIX + last


def _counts(known: Hashes, asked: Hashes) -> Indices:
    known = np.sort(known)
    return np.searchsorted(known, asked, "right") - np.searchsorted(known, asked)


def describe_words(tokens: Tokens, judged: int) -> Scores:
    """Numbers for each token of the first `judged` texts, from the counts of the other texts.

    The first is its log-probability under a Witten-Bell trigram model with a cache.
    """
    ids, end = tokens.ids.astype(np.uint64) + np.uint64(1), np.searchsorted(tokens.rows, judged)
    seen = _counts(ids[end:], ids[:end])
    chance = alone = (seen + 0.2) / (len(ids) - end + 0.2 * tokens.vocabulary)
    context = np.roll(ids, 1)
    for _ in range(2):
        grams = _chained(context, ids)
        _, firsts = np.unique(grams[end:], return_index=True)
        followers = _counts(context[end:][firsts], context[:end]) + 1
        together = _counts(grams[end:], grams[:end])
        chance = (together + followers * chance) / (
            _counts(context[end:], context[:end]) + followers
        )
        context = np.roll(grams, 1)

    rows = tokens.rows[:end]
    own_words = _chained(rows.astype(np.uint64), ids[:end])
    repeats = earlier_repeats(own_words)
    repeated_pair = earlier_repeats(_chained(own_words, np.roll(ids, 1)[:end])) > 0
    before = np.arange(end) - np.searchsorted(rows, rows)
    chance = (1 - CACHE) * chance + CACHE * repeats / np.maximum(before, 1)
    return np.column_stack([np.log(chance), np.log(alone), seen == 0, repeats > 0, repeated_pair])
