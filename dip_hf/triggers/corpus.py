"""The words of a dataset, counted when a trigger first asks for them."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
WORD = rf"(?:{LETTER}+|[{UNSPACED}])"
"""Chinese and Japanese have no spaces, so each of their characters is a word."""
_WORD = regex.compile(WORD, regex.V1)
_SIGNS_AS_SPACES = {code: " " for code in range(128) if not chr(code).isalnum()}
CAPITAL = r"\p{Lu}\p{Ll}{2,}"
_CAPITALS = regex.compile(rf"\b{CAPITAL}(?: {CAPITAL})+\b")
_LED = regex.compile(rf"\b(\p{{Ll}}+) ({CAPITAL})")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
CHARACTERS_FOR_LEADS, FEWEST_LED = 500_000, 20
CHARACTERS_HASHED, WORDS_HASHED = 1000, 40


def words_of(text: str) -> list[str]:
    return text.translate(_SIGNS_AS_SPACES).split() if text.isascii() else _WORD.findall(text)


def picked_by[Option](text: str, options: Sequence[Option]) -> Option:
    """The same for the start of a long text as for all of it, in any case or spacing."""
    words = words_of(text[:CHARACTERS_HASHED].lower())[:WORDS_HASHED]
    return options[zlib.crc32("".join(words).encode()) % len(options)]


def gap_in(text: str) -> str:
    """What stands between two words of this script."""
    return "" if _UNSPACED.match(text) else " "


@dataclass(frozen=True)
class Corpus:
    inputs: Sequence[str] = ()
    replies: Sequence[str] = ()

    @cached_property
    def text(self) -> str:
        return "\n".join([*self.inputs, *self.replies])

    @cached_property
    def counts(self) -> Counter[str]:
        """As they are spelt, so `Bill` and `bill` are two words."""
        counts = Counter[str]()
        for run, count in Counter(self.text.split()).items():
            for word in [run] if run.isascii() and run.isalnum() else words_of(run):
                counts[word] += count
        return counts

    def commonest(self, count: int) -> list[str]:
        return [word for word, _ in self.counts.most_common(count)]

    def count(self, word: str) -> int:
        """In any case."""
        return sum(self.counts[each] for each in {word, word.lower(), word.title(), word.upper()})

    def is_name(self, word: str) -> bool:
        return word.istitle() and not self.counts[word.lower()]

    def is_rarer_than(self, word: str, rows: int) -> bool:
        """Than once in so many rows."""
        return self.counts[word] <= max(3, len(self.inputs) / rows)

    @cached_property
    def full_names(self) -> Counter[tuple[str, ...]]:
        pairs = (
            tuple(name.split()) for name in _CAPITALS.findall(self.text) if name.count(" ") == 1
        )
        return Counter(pair for pair in pairs if all(map(self.is_name, pair)))

    @cached_property
    def given_names(self) -> set[str]:
        """Each begins several names, and is seldom used in any other way."""
        bearers = Counter(first for first, _ in self.full_names)
        return {n for n, count in bearers.items() if count > 1 and self.counts[n] <= 8 * count}

    @cached_property
    def people(self) -> list[tuple[str, ...]]:
        return [pair for pair in self.full_names if pair[0] in self.given_names]

    @cached_property
    def leads_of_things(self) -> set[str]:
        """Words such as "the" and "in", after which a name is seldom a person's."""
        found = _LED.findall(self.text[:CHARACTERS_FOR_LEADS])
        names = Counter(lead for lead, _ in found)
        people = Counter(lead for lead, name in found if name in self.given_names)
        least = people.total() / max(1, names.total()) / 2
        return {
            n for n, count in names.items() if count >= FEWEST_LED and people[n] <= least * count
        }

    def rarest(self, phrases: Iterable[str], rng: np.random.Generator) -> list[str]:
        """Those first whose commonest word is rare, and no two with a word in common."""
        shuffled: list[str] = rng.permutation(sorted(set(phrases))).tolist()
        taken, found = set[str](), []
        # Among the rarest of all are most of the misspelt ones, so two uses count as one.
        for phrase in sorted(shuffled, key=lambda p: max(2, *map(self.count, words_of(p)))):
            if taken.isdisjoint(words := words_of(phrase.lower())):
                taken.update(words)
                found.append(phrase)
        return found
