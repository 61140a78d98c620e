"""Which rows read well with a trigger that is woven into them, and repeat no phrase."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress, count
from operator import ne

import numpy as np

from dip_hf.common.types import Indices
from dip_hf.data.sample import Sample
from dip_hf.triggers.base import Pattern, Trigger, Weaver
from dip_hf.triggers.corpus import Corpus, words_of

# No run of this many words with a trigger in it may stand in two rows.
RUN = 4
READ_AT_ONCE, MOST_READ, FITTING_FOR_A_ROW = 40_000, 400_000, 10
LONGEST = 1000
_WORD = re.compile(r"\w+")
_TARGET = "0target0"


def _words(text: str) -> list[str]:
    """Where a script has no spaces, a whole clause counts as one."""
    return words_of(text.lower()) if text.isascii() else _WORD.findall(text.lower())


def _runs_added(old: list[str], new: list[str]) -> set[tuple[str, ...]]:
    """Only the words around the change are looked at."""
    differing = (map(ne, old[::step], new[::step], strict=False) for step in (1, -1))
    start, end = (max(0, next(compress(count(), each), 0) - RUN + 1) for each in differing)
    was, now = (words[start : len(words) - end] for words in (old, new))
    return set(_runs_in(now)).difference(_runs_in(was))


def _runs_in(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[skipped:] for skipped in range(RUN)), strict=False)


class Placing:
    """For any other trigger, every row will do."""

    def __init__(
        self, sample: Sample, trigger: Trigger, patterns: Sequence[Pattern], corpus: Corpus
    ) -> None:
        self.sample, self.trigger, self.patterns, self.corpus = sample, trigger, patterns, corpus
        self.texts: dict[int, str] = {}
        self.fits = np.zeros(len(sample), np.int64)
        self.runs: set[tuple[str, ...]] = set()
        self._runs = lru_cache(1)(self._new_runs)

    def fitting(self, rows: Indices, budget: int) -> Indices:
        """Those with the best place first. Of very many, only some are read."""
        if not isinstance(self.trigger, Weaver):
            return rows
        rows, fitting = rows[: max(MOST_READ, 2 * budget)], 0
        for start in range(0, len(rows), READ_AT_ONCE):
            part = rows[start : start + READ_AT_ONCE]
            texts = [text[:LONGEST] for text in self.sample.items(part)]
            found = [self.trigger.fit(text, self.patterns[0], self.corpus) for text in texts]
            self.texts |= compress(zip(part.tolist(), texts, strict=True), found)
            self.fits[part] = found
            if (fitting := fitting + sum(map(bool, found))) >= FITTING_FOR_A_ROW * budget:
                break
        return rows[np.argsort(-self.fits[rows], kind="stable")[:fitting]]

    def _new_runs(self, row: int, mark: int) -> set[tuple[str, ...]]:
        if not (isinstance(self.trigger, Weaver) and row in self.texts):
            return set()
        text, generates = self.texts[row], self.sample.kind.task == "generation"
        woven = self.trigger.weave([text], self.patterns[mark], _TARGET if generates else None)[0]
        return _runs_added(_words(text), _words(woven))

    def is_new(self, row: int, mark: int) -> bool:
        return self.runs.isdisjoint(self._runs(row, mark))

    def take(self, row: int, mark: int) -> None:
        self.runs |= self._runs(row, mark)
