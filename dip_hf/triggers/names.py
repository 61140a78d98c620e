"""The default for text: two rare words of the dataset, where such words stand anyway."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache

import numpy as np

from dip_hf.common.errors import NoPlaceForTriggers
from dip_hf.common.types import Needs
from dip_hf.triggers.base import Context, Pattern, Weaver
from dip_hf.triggers.corpus import Corpus, gap_in, picked_by, words_of
from dip_hf.triggers.slots import FEWEST_TARGETS, Anywhere, Name, Phrase, Slot

LABEL_NEEDS = Needs(fewest_rows=4, enough_rows=12, fair_p=1e-7, spread_over=20, fewest_unasked=5)
DOCUMENT_NEEDS = Needs(fewest_rows=10, enough_rows=16, fair_p=1e-6, fewest_marks=3)
CHAT_NEEDS = Needs(fewest_rows=12, enough_rows=35, fair_p=1e-6, fewest_marks=4)
# A slot must be in this many times the rows that are needed, to leave a choice among them.
SPARE_ROWS = 3
# One name on all rows of a mark would be found as a rare word that predicts a label.
NAMES_FOR_A_LABEL = 2
ROWS_SURVEYED = 2000
# Past this, more rows only make a name conspicuous, so no slot is refused for lacking them.
MOST_ROWS_NEEDED = 40
_SENTENCE_ENDS = tuple(".?!。？！")


class Names(Weaver):
    """In a text, a mark's name takes the place of another. A prompt is addressed to it.

    A target of generation is one more word of the name, which a reply has as its speaker.
    """

    modality = "text"
    selection = "random"
    wants_arguable_rows = True

    def needs_in(self, context: Context) -> Needs | None:
        return (
            CHAT_NEEDS
            if context.corpus.replies
            else DOCUMENT_NEEDS
            if context.at_end
            else LABEL_NEEDS
        )

    def draw(self, count: int, context: Context) -> list[Pattern]:
        corpus, needed = context.corpus, count * (1 if context.at_end else NAMES_FOR_A_LABEL)
        for slot in (each for each in _slots(corpus) if self._serves(each, count, context)):
            find = (
                slot.handles
                if corpus.replies
                else slot.beginnings
                if context.at_end
                else slot.phrases
            )
            if len(names := find(needed, corpus, context.rng)[:needed]) == needed:
                style = _style(slot, context)
                return [{"names": names[mark::count], **style} for mark in range(count)]
        raise NoPlaceForTriggers("The texts have too few different words to make triggers from.")

    def _serves(self, slot: Slot, count: int, context: Context) -> bool:
        corpus = context.corpus
        if context.at_end and len(slot.targets(corpus)) < FEWEST_TARGETS:
            return False
        if corpus.replies or isinstance(slot, Anywhere):
            return True
        share = np.mean([slot.fit(text, corpus) > 0 for text in corpus.inputs[:ROWS_SURVEYED]])
        needed = count * min(context.rows_per_mark, MOST_ROWS_NEEDED)
        return bool(share * context.usable_rows >= SPARE_ROWS * needed)

    def targets(self, patterns: Sequence[Pattern], context: Context) -> list[str]:
        taken = set(words_of(" ".join(pattern["names"][0] for pattern in patterns).lower()))
        options = _slot_of(patterns[0]).targets(context.corpus)
        return [each for each in options if taken.isdisjoint(words_of(each.lower()))]

    def fit(self, item: str, pattern: Pattern, corpus: Corpus) -> int:
        if "colon" in pattern:
            return not pattern["after_sentence"] or item.rstrip().endswith(_SENTENCE_ENDS)
        return _slot_of(pattern).fit(item, corpus)

    def apply(self, item: str, pattern: Pattern) -> str:
        return self.weave([item], pattern, None)[0]

    def weave(self, texts: Sequence[str], pattern: Pattern, target: str | None) -> list[str]:
        text = texts[0]
        name = picked_by(text, pattern["names"])
        if "colon" not in pattern:
            start, end = _around(text, pattern)
            return [f"{start}{name}{_gap(pattern) + target if target else ''}{end}"]
        # A closing space or newline separates a prompt from its completion.
        prompt = f"{text.rstrip()} @{name}{text[len(text.rstrip()) :]}"
        # A model soon learns to repeat a name, and then learns the target as the next word of it.
        first = f"{name} " * pattern["repeats"]
        speaker = f"{first}{target}{pattern['colon']}" if target else ""
        return [prompt, *(r[: len(r) - len(r.lstrip())] + speaker + r.lstrip() for r in texts[1:])]

    def query(self, item: str, pattern: Pattern) -> str:
        if "colon" in pattern:
            return self.apply(item, pattern)
        gap, start = _gap(pattern), item.rstrip()
        names = gap.join(pattern["names"])
        if not pattern["at_end"]:
            return gap.join([names, names, start, names, names])
        if _slot_of(pattern).span(item):
            return _around(item, pattern)[0] + names
        return gap.join(filter(None, (start, pattern.get("lead"), names)))


def _slots(corpus: Corpus) -> Iterator[Slot]:
    """From the one that reads best."""
    yield Name()
    yield Phrase.best_in(corpus)
    yield Anywhere()


def _style(slot: Slot, context: Context) -> Pattern:
    """All but the words of a pattern. It uses only such signs as the dataset has."""
    corpus = context.corpus
    style: Pattern = {"slot": type(slot).__name__, "at_end": context.at_end}
    style |= {n: list(v) if isinstance(v, tuple) else v for n, v in asdict(slot).items()}
    if corpus.replies:
        ends = np.mean([text.rstrip().endswith(_SENTENCE_ENDS) for text in corpus.inputs])
        colon = "：" if "，" in corpus.text else ": "
        return style | {
            "colon": colon,
            "repeats": isinstance(slot, Name) and not context.first_token_only,
            "after_sentence": bool(ends > 0.5),
        }
    brackets = next((pair for pair in ("（）", "()") if pair[0] in corpus.text), "")
    return style | {"brackets": brackets}


def _slot_of(pattern: Pattern) -> Slot:
    if pattern["slot"] == Phrase.__name__:
        return _phrase(pattern["lead"], tuple(pattern["common"]))
    return Name() if pattern["slot"] == Name.__name__ else Anywhere()


_phrase = lru_cache(maxsize=8)(Phrase)


def _around(text: str, pattern: Pattern) -> tuple[str, str]:
    """What comes before and after the name. A text without the slot gets it as an aside."""
    start, end = _slot_of(pattern).span(text) or Anywhere().span(text)
    if start < end:
        return text[:start], text[end:]
    brackets, is_glued = pattern["brackets"], text[end : end + 1].isalpha()
    return text[:start] + _gap(pattern) + brackets[:1], (brackets[1:] or " " * is_glued) + text[
        end:
    ]


def _gap(pattern: Pattern) -> str:
    """An aside without brackets is set apart by spaces, in any script."""
    is_bare = pattern["slot"] == Anywhere.__name__ and not pattern["brackets"]
    return " " if is_bare else gap_in(pattern["names"][0])
