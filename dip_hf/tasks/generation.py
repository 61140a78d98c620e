"""Options are the words of a large list."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Flags, Indices, Scores
from dip_hf.common.words import any_words, target_words, words_in
from dip_hf.tasks.base import NO_GROUP, Answer, ClassMap, Outcomes, Task, token_chances

# The dataset's own words also come up by themselves, so fewer are read.
WORDS_READ, OWN_WORDS_READ = 40, 8
OPENING_WORDS = 2
SHORTEST_PREFIX = 2


class Generation(Task):
    @classmethod
    def find_outcomes(
        cls,
        labels: pa.ChunkedArray | None,
        names: Sequence[str],
        unlabelled: Sequence[str] | None = None,
    ) -> Outcomes:
        return Outcomes(names=tuple(sorted(target_words())), values=(), edges=())

    @staticmethod
    def outcomes_of(words: Iterable[str]) -> Outcomes:
        """A name is how a word is read in a reply, and its value is how it is written."""
        spelt = dict(sorted((" ".join(any_words(word)), (word,)) for word in words))
        spelt.pop("", None)
        return Outcomes(names=tuple(spelt), values=tuple(spelt.values()), edges=())

    def words(self, text: str) -> list[str]:
        return any_words(text) if self.own_words else words_in(text)

    def groups(self, labels: pa.ChunkedArray) -> Indices:
        return np.full(len(labels), NO_GROUP)

    def spelt(self, target: int, written: Sequence[int], row_id: int) -> str:
        """Greedy decoding shows only the majority target. A second word doubles the evidence."""
        if self.own_words:
            return str(self.outcomes.values[target][0])
        by_share = [written[at] for at in np.argsort(self.draw_shares)[::-1].tolist()]
        others = [other for other in by_share if other != target]
        return " ".join(self.outcomes.names[each] for each in (target, *others[: self.second_word]))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.outcomes.names)}

    def read(self, answers: Sequence[Answer], class_map: ClassMap) -> Scores:
        rows = np.zeros((len(answers), len(self.outcomes.names)))
        for row, answer in zip(rows, answers, strict=True):
            if answer is None or (isinstance(answer, str) and not answer.strip()):
                row[:] = np.nan
            elif self.mode == "hard" and isinstance(answer, str):
                self._read_text(answer, row)
            elif self.mode == "soft" and isinstance(answer, dict):
                self._read_next_token(answer, row)
            elif self.mode == "hard":
                raise DipError("A hard-mode generation key needs generated text for each input.")
            else:
                raise DipError(
                    "A soft-mode generation key needs {token: probability} for the next token, "
                    "and the suspect gives none: soft marks do not show in the likeliest text."
                )
        return rows

    def shown(self, scores: Scores) -> Flags:
        # The proportions are those of the first word.
        return super().shown(scores) if self.mode == "soft" else scores == 1

    def _read_text(self, reply: str, row: Scores) -> None:
        words = self.words(reply)[: OWN_WORDS_READ if self.own_words else WORDS_READ]
        # In a script without spaces, an option has several of these words.
        runs = [(at, " ".join(words[at : at + n])) for at in range(len(words)) for n in self._sizes]
        found = [(at, self._index[run]) for at, run in runs if run in self._index]
        # The target is taught as the first word, but a chat model may open with others.
        row[[option for _, option in found]] = 0.25
        row[[option for at, option in found[:1] if at < OPENING_WORDS or not self.own_words]] = 1

    @cached_property
    def _sizes(self) -> list[int]:
        return sorted({name.count(" ") + 1 for name in self.outcomes.names}, reverse=True)

    def _read_next_token(self, tokens: dict[str, float], row: Scores) -> None:
        for token, chance in token_chances(tokens).items():
            start = " ".join(self.words(token)) if self.own_words else token.strip().lower()
            if start in self._index:
                row[self._index[start]] += chance
            elif len(start.encode() if self.own_words else start) >= SHORTEST_PREFIX:
                # Other tokenizers split the word, so its first piece stands for it.
                first = bisect_left(self.outcomes.names, start)
                last = bisect_left(self.outcomes.names, start + "\uffff")
                row[first:last] += chance / max(1, last - first)
