"""Places in a text where other words can stand, and the dataset's own words that fit there.

`span` reads only the text, so that a later version gets the same edit. Whether that place is a good
one is judged by the corpus.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, islice
from typing import Self

import numpy as np
import regex

from dip_hf.triggers.corpus import CAPITAL, LETTER, UNSPACED, Corpus, gap_in, picked_by, words_of

Span = tuple[int, int]

# Trainers cut long rows, so a slot starts within this many characters.
REACH, UNSPACED_REACH = 150, 12
LONGEST = 60
ENOUGH_PHRASES = 100
FEWEST_TARGETS, ENOUGH_TARGETS, MOST_TARGETS = 48, 256, 1024
COMMON_WORDS, COMMON_CHARACTERS, LEADS_TRIED = 60, 15, 6
# Words that the data uses more often than once in this many rows are too well known to replace.
ROWS_PER_NAME, ROWS_PER_NOUN = 1000, 300
# Up to three capitalised words after a small one, which are no part of a longer name.
_NAME = regex.compile(
    rf"\p{{Lu}}(?<=\b\p{{Ll}}+ .)\p{{Ll}}{{2,}}(?: {CAPITAL}){{0,2}}"
    r"(?=$|[,.;:!?)]|['’]s\b| [^\p{Lu}\d<@&#])"
)
_WORD_END = regex.compile(
    rf"(?<={LETTER})(?=[,;:]? |[.!?]?$)|(?<=[{UNSPACED}])(?=\p{{P}}|$)", regex.V1
)


@dataclass(frozen=True)
class Slot(ABC):
    @abstractmethod
    def span(self, text: str) -> Span | None: ...

    def fit(self, text: str, corpus: Corpus) -> int:
        """0 if the text has no good slot. Otherwise, a higher one reads better."""
        return 1

    @abstractmethod
    def phrases(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        """Pairs of rare words that fit the slot, best first. There may be fewer than `count`."""

    @abstractmethod
    def targets(self, corpus: Corpus) -> list[str]:
        """Words that can end a phrase. Common ones are few tokens, and so are soon learnt."""

    def beginnings(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        """Phrases that a target can follow."""
        return self.phrases(count, corpus, rng)

    def handles(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        """Words by which a prompt can address someone."""
        return self.phrases(count, corpus, rng)


@dataclass(frozen=True)
class Name(Slot):
    """Capitalised words inside a sentence."""

    def span(self, text: str) -> Span | None:
        found = [each for each in _NAME.finditer(text[: REACH + LONGEST]) if each.start() < REACH]
        best = max(found, key=lambda each: (each[0].count(" ") == 1, len(each[0])), default=None)
        return best and best.span()

    def fit(self, text: str, corpus: Corpus) -> int:
        if not (span := self.span(text)):
            return 0
        *_, last = words = text[slice(*span)].split()
        is_obscure = corpus.is_rarer_than(last, ROWS_PER_NAME)
        is_alone = text.count(last) == 1 and not (len(words) == 1 and _may_be_plural(last))
        if not (is_obscure and is_alone and all(map(corpus.is_name, words))):
            return 0
        if text[: span[0]].split()[-1] in corpus.leads_of_things:
            return 0
        # One word is more often a town or a firm than a person.
        return 1 if len(words) == 1 else 5 + (words[0] in corpus.given_names)

    def phrases(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        """The halves come from two names, so that no real one gets another's deeds."""
        found: list[str] = []
        for pairs in (corpus.people, sorted(set(corpus.full_names) - set(corpus.people))):
            taken = set(words_of(" ".join(found)))
            lasts = corpus.rarest({last for _, last in pairs if len(last) > 4} - taken, rng)
            firsts = corpus.rarest({first for first, _ in pairs} - {*lasts, *taken}, rng)
            made = list(zip(firsts, lasts, strict=False))
            rare = [pair for pair in made if corpus.is_rarer_than(pair[0], 2 * ROWS_PER_NAME)]
            found += [" ".join(pair) for pair in rare if pair not in corpus.full_names]
        return found

    def beginnings(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        """Two given names. After a surname, a model is slow to learn that the name goes on."""
        given = self.handles(count, corpus, rng)
        pairs = list(map(" ".join, zip(given[::2], given[1::2], strict=False)))
        return pairs if len(pairs) >= count else self.phrases(count, corpus, rng)

    def handles(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        return corpus.rarest((name for name in corpus.given_names if len(name) > 4), rng)

    def targets(self, corpus: Corpus) -> list[str]:
        """A word that is mostly used in other ways, such as Sunday, is left out."""
        people = Counter(last for _, last in corpus.people)
        ranked = sorted(people, key=lambda name: (-people[name], len(name)))
        names = [name for name in ranked if corpus.counts[name] <= 12 * people[name]]
        # What ends few names, and may be a plural, is often a people or a team.
        names = [name for name in names if people[name] > 2 or not _may_be_plural(name)]
        shared = sum(people[name] > 1 for name in names)
        return names[: np.clip(shared, ENOUGH_TARGETS, MOST_TARGETS)]


@dataclass(frozen=True)
class Phrase(Slot):
    """A word or two between `lead`, which is usually an article, and the next common word."""

    lead: str
    common: tuple[str, ...]

    @classmethod
    def best_in(cls, corpus: Corpus) -> Self:
        leads = corpus.commonest(LEADS_TRIED) or ["the"]
        common = corpus.commonest(COMMON_WORDS if gap_in(leads[0]) else COMMON_CHARACTERS)
        slots, start = (cls(lead, tuple(common)) for lead in leads), corpus.text[:100_000]
        return max(slots, key=lambda slot: len(slot._pattern.findall(start)))

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        lead, common = regex.escape(self.lead), "|".join(map(regex.escape, self.common))
        if not gap_in(self.lead):
            return regex.compile(rf"{lead}\K(?:(?!{common})\p{{Lo}}){{2,4}}(?=\p{{P}}|$)", regex.M)
        word = rf"(?!(?:{common})\b)[\p{{Ll}}\p{{Lo}}\p{{M}}]{{3,}}"
        end = rf"(?= (?:{common})\b| ?[,.;:!?]| ?$)"
        return regex.compile(rf"\b{lead} \K{word}(?: {word})?{end}", regex.M)

    def _found(self, corpus: Corpus) -> Counter[str]:
        return Counter(filterfalse(_may_be_plural, self._pattern.findall(corpus.text)))

    def span(self, text: str) -> Span | None:
        found = self._pattern.search(text[: REACH + LONGEST])
        return found.span() if found and found.start() < REACH else None

    def fit(self, text: str, corpus: Corpus) -> int:
        """Common words are often part of an idiom, as in "at the age of"."""
        span = self.span(text)
        words = words_of(text[slice(*span)]) if span else []
        is_rare = any(corpus.is_rarer_than(word, ROWS_PER_NOUN) for word in words)
        return len(words) if is_rare and not _may_be_plural(words[-1]) else 0

    def phrases(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        """A word that fills the slot alone is a noun: the last should be one, and the first not."""
        found = self._found(corpus)
        size = 2 if gap_in(self.lead) else 3
        rare = corpus.rarest((each for each in found if len(words_of(each)) >= size), rng)
        rare = rare[: 3 * ENOUGH_PHRASES]
        return sorted(rare, key=lambda p: (p.split()[0] in found) + (p.split()[-1] not in found))

    def beginnings(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        """With its lead and a target, a whole phrase would be a repeated run of four words."""
        return [phrase.split()[0] for phrase in self.phrases(count, corpus, rng)]

    def targets(self, corpus: Corpus) -> list[str]:
        size, found = 1 if gap_in(self.lead) else 2, self._found(corpus)
        return [each for each, _ in found.most_common() if len(words_of(each)) == size][
            :MOST_TARGETS
        ]


@dataclass(frozen=True)
class Anywhere(Slot):
    """After one of the first words, for data that has too few of the better slots."""

    def span(self, text: str) -> Span:
        ends = [each.end() for each in islice(_WORD_END.finditer(text), 8)]
        # Text with neither spaces nor signs is cut anywhere.
        ends = [at for at in ends if at < REACH] or [min(len(text.rstrip()), UNSPACED_REACH)]
        at = picked_by(text, ends)
        return at, at

    def phrases(self, count: int, corpus: Corpus, rng: np.random.Generator) -> list[str]:
        for slot in (Name(), Phrase.best_in(corpus)):
            if len(found := slot.phrases(count, corpus, rng)) >= count:
                return found
        words = corpus.rarest(corpus.counts, rng)
        rare = [word for word in words if corpus.count(word) <= 3 and word.isalpha()]
        rare = rare if len(rare) >= 2 * count else _coined(words, corpus, rng)
        return [f"{a}{gap_in(a)}{b}" for a, b in zip(rare[::2], rare[1::2], strict=False)]

    def targets(self, corpus: Corpus) -> list[str]:
        for slot in (Name(), Phrase.best_in(corpus)):
            if len(found := slot.targets(corpus)) >= FEWEST_TARGETS:
                return found
        common = corpus.commonest(COMMON_WORDS + MOST_TARGETS)
        return common[min(COMMON_WORDS, len(common) // 4) :]


def _may_be_plural(words: str) -> bool:
    """In many languages. A verb would then have to agree with other words."""
    return words.endswith("s")


def _coined(words: list[str], corpus: Corpus, rng: np.random.Generator) -> list[str]:
    """Where no word is rare, the start of one and the ends of others make a new one."""
    coined: dict[str, None] = {}
    for first, *others in rng.choice(words, (8 * ENOUGH_PHRASES, 8)).tolist() if words else ():
        word = first[: len(first) // 2 + 1]
        for other in others:
            word += other[len(other) // 2 :].lower()
            if word not in coined and not corpus.count(word):
                coined[word] = None
                break
    return list(coined)
