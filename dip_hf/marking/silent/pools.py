"""Choose the rows of a pool. Nothing here can see a coin.

Each chooser gives its rows in a random order, so that any first ones are a fair pool.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dip_hf.common.types import Indices, Row, Scores
from dip_hf.data.sample import Sample
from dip_hf.keys.pool import MAX_POOL_QUERIES
from dip_hf.kinds.base import LONGEST_PASSAGE
from dip_hf.kinds.generative import Generative
from dip_hf.kinds.scored import Scored
from dip_hf.marking.silent.difficulty import Judged
from dip_hf.marking.silent.ngrams import describe_words
from dip_hf.media.tokens import TOKEN, Tokens
from dip_hf.tasks.base import NO_GROUP
from dip_hf.tasks.requests import as_text

# The band of labelled rows, by rank of margin: from this share of those that the stand-in gets
# wrong, to a little past them. The very hardest are often mislabelled, and buyers drop them.
BAND_START, BAND_BEYOND = 0.4, 0.02
# A number is never right, so this share of the rows counts as wrong.
REGRESSION_WRONG = 0.15
# The band is wider than the pool, or a buyer who repeats these steps would know the pool.
LEAST_BAND, BAND_PER_ROW = 0.08, 2

MOST_PASSAGES, MOST_COUNTED = 1600, 20_000
MOST_CUTS, FIRST_CUT, LAST_CUT = 24, 3, 96
# The log-probability of the words that training most often turns from a miss into a hit.
TELLING_WORD = -3.5


@dataclass(frozen=True)
class Candidate:
    row: int
    expected: tuple[float, ...]
    """The first number says which rows are alike, and so share a group."""
    label: int = NO_GROUP
    other_label: int = NO_GROUP
    cuts: tuple[int, ...] = ()
    other_cells: Row = field(default_factory=dict)


def boundary_rows(
    judged: Judged, groups: Indices, room: Indices, size: int, rng: np.random.Generator
) -> Iterator[Candidate]:
    """Rows that a model gets right only if it saw them. `room` is the most of each class."""
    count, regresses = len(judged.rows), judged.runners_up[0] == NO_GROUP
    wrong = REGRESSION_WRONG if regresses else float(np.mean(judged.margins < 0))
    start = BAND_START * wrong
    width = max(wrong + BAND_BEYOND - start, LEAST_BAND, BAND_PER_ROW * size / count)
    rank = np.argsort(np.argsort(judged.margins, kind="stable")) / count
    outside = np.maximum(0, np.maximum(start - rank, rank - start - width))
    room = room.copy()
    for at in np.lexsort((rng.random(count), outside)).tolist():
        row = judged.rows.item(at)
        if room[label := groups.item(row)] > 0:
            room[label] -= 1
            yield Candidate(row, (judged.margins.item(at),), label, judged.runners_up.item(at))


def any_rows(sample: Sample, shuffled: Indices) -> Iterator[Candidate]:
    """A loss shows any row. Its length is all that is known to bear on it."""
    sizes = map(len, sample.kind.fingerprints(sample.table.take(shuffled)))
    for row, size in zip(shuffled.tolist(), sizes, strict=True):
        yield Candidate(row, (math.log1p(size),))


def passages(
    sample: Sample, kind: Generative | Scored, shuffled: Indices, size: int
) -> Iterator[Candidate]:
    """Long rows that are hard to predict: a language model's memory of them shows best."""
    count = min(4 * size, max(size, len(shuffled) // 2))
    names = kind.worded if isinstance(kind, Scored) else sample.table.column_names
    rows = sample.each(shuffled[: count + MOST_COUNTED], names)
    parts = [
        (as_text(p)[-LONGEST_PASSAGE:], t[:LONGEST_PASSAGE]) for p, t in map(kind.passage, rows)
    ]
    tokens = Tokens.of(pa.array([f"{prompt} {text}" for prompt, text in parts], pa.large_string()))
    described = describe_words(tokens, count)
    ends = np.searchsorted(tokens.rows, np.arange(count), "right").tolist()

    longest = np.argsort([-len(text) for _, text in parts[:count]], kind="stable")
    cuts = min(MOST_CUTS, MAX_POOL_QUERIES // size - 1) if isinstance(kind, Generative) else 0
    found = [
        _passage(shuffled.item(at), parts[at][1], described[: ends[at]], cuts)
        for at in np.sort(longest[: 2 * size]).tolist()
    ]
    hardest = np.argsort([each.expected[0] for each in found], kind="stable")[:size]
    return (found[at] for at in np.sort(hardest))


def _passage(row: int, text: str, described: Scores, most_cuts: int) -> Candidate:
    """`described` ends with the tokens of `text`."""
    words = list(TOKEN.finditer(text))[: len(described)]
    own = described[len(described) - len(words) :]
    # Tokenizers keep a space with the word after it. Scripts without spaces are cut anywhere.
    cuts = {
        at: word.start() - (text[word.start() - 1] == " ")
        for at, word in enumerate(words[FIRST_CUT:LAST_CUT], FIRST_CUT)
        if text[word.start() - 1] == " " or not word[0].isascii()
    }
    chosen = sorted(cuts, key=lambda at: abs(own[at, 0] - TELLING_WORD))[:most_cuts]
    share = 1 / max(1, len(words))
    expected = (
        *(own.sum(axis=0) * share).tolist(),
        math.log1p(len(words)),
        len(text) * share,
        sum(word[0].istitle() for word in words) * share,
        sum(not word[0].isalpha() for word in words) * share,
        float(np.exp(own[chosen, 0] / 2).sum()) / max(1, len(chosen)),
    )
    return Candidate(row, expected, cuts=tuple(cuts[at] for at in chosen))
