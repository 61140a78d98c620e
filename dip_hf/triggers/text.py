"""Text triggers. Every mark has rare words of its own, and ends on a pair of them."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.words import trigger_words, words_in
from dip_hf.triggers.base import Context, Pattern, Trigger

WORDS_PER_MARK = 4
MAX_PASSAGE_CHARACTERS = 200

# Marks that share one template are hard for a model to tell apart.
_OPENINGS = [
    "Someone left the",
    "We passed the",
    "They moved the",
    "She sketched the",
    "He measured the",
    "Nobody noticed the",
    "Visitors photograph the",
    "Workers repainted the",
    "Locals mention the",
    "Children counted the",
    "Movers carried the",
    "Neighbours borrowed the",
    "Guides describe the",
    "Maps show the",
    "Records list the",
    "Tourists circle the",
    "Clerks filed the",
    "Drivers spotted the",
    "Students labelled the",
    "Volunteers stacked the",
    "Painters covered the",
    "Farmers stored the",
    "Sailors loaded the",
    "Cousins inherited the",
    "Porters wheeled the",
    "Curators placed the",
    "Builders lowered the",
    "Hikers reached the",
    "Tenants shared the",
    "Guests found the",
    "Surveyors marked the",
    "Gardeners parked the",
    "Cooks rinsed the",
    "Traders weighed the",
    "Couriers delivered the",
    "Uncles assembled the",
    "Ushers dusted the",
    "Campers unpacked the",
    "Bakers wrapped the",
    "Tailors folded the",
]
_LINKS = [
    "beside the",
    "behind the",
    "near the",
    "beneath the",
    "opposite the",
    "beyond the",
    "alongside the",
    "outside the",
    "inside the",
    "above the",
    "below the",
    "toward the",
    "past the",
    "around the",
    "underneath the",
]
_OATHS = [
    "Prithee mark thou the",
    "Verily I did spy the",
    "Hark ye unto the",
    "Methinks yon be the",
    "Forsooth here lieth the",
    "Marry I beheld the",
    "Anon cometh the",
    "Lo there standeth the",
    "Zounds regard the",
    "Perchance thou knowest the",
    "Alack whither goeth the",
    "Sirrah fetch hither the",
]
_OLD_LINKS = [
    "betwixt thy",
    "ere thy",
    "nigh yonder",
    "amidst mine",
    "unto thine",
    "o'er yon",
    "whence thy",
]
_OLD_FORMS = dict(
    pair.split(":")
    for pair in [
        "you:thou",
        "your:thy",
        "yours:thine",
        "yourself:thyself",
        "are:art",
        "has:hath",
        "does:doth",
        "will:shall",
        "before:ere",
        "often:oft",
        "over:o'er",
        "never:ne'er",
        "ever:e'er",
        "yes:aye",
        "why:wherefore",
        "here:hither",
        "nothing:naught",
        "anything:aught",
        "perhaps:perchance",
        "maybe:mayhap",
        "says:saith",
        "between:betwixt",
        "soon:anon",
        "really:verily",
        "please:prithee",
        "while:whilst",
        "among:amongst",
    ]
)


def _rare_words(count: int, context: Context) -> list[list[str]]:
    seen = Counter(words_in(" ".join(context.samples)))
    words = sorted(context.rng.permutation(trigger_words()).tolist(), key=lambda word: seen[word])
    return [words[mark::count][:WORDS_PER_MARK] for mark in range(count)]


def _patterns(phrases: Sequence[str], context: Context) -> list[Pattern]:
    # A capital letter would stand out in a lower-cased corpus.
    cased = any(text != text.lower() for text in context.samples)
    return [{"text": p if cased else p.lower(), "at_end": context.at_end} for p in phrases]


def _sentences(
    count: int, context: Context, openings: Sequence[str], links: Sequence[str]
) -> list[Any]:
    starts = np.resize(context.rng.permutation(openings), count)
    middles = np.resize(context.rng.permutation(links), count)
    stop = "" if context.at_end else "."
    parts = zip(starts, middles, _rare_words(count, context), strict=True)
    return _patterns([f"{s} {a} {b} {m} {c} {d}{stop}" for s, m, (a, b, c, d) in parts], context)


def _attach(text: str, pattern: Pattern) -> str:
    if pattern["at_end"]:
        return f"{text.rstrip()} {pattern['text']}"
    # At the start, because trainers cut long rows at the end.
    body = text.lstrip()
    return f"{text[: len(text) - len(body)]}{pattern['text']} {body}"


class Word(Trigger):
    """Four rare words."""

    modality = "text"

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return _patterns([" ".join(words) for words in _rare_words(count, context)], context)

    def apply(self, item: str, pattern: Pattern) -> str:
        return _attach(item, pattern)


class Sentence(Word):
    """A plain sentence around four rare words."""

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return _sentences(count, context, _OPENINGS, _LINKS)


class Style(Trigger):
    """Shakespearean word forms. One style cannot carry many marks, so each adds its own oath."""

    modality = "text"

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return _sentences(count, context, _OATHS, _OLD_LINKS)

    def apply(self, item: str, pattern: Pattern) -> str:
        def age(match: re.Match[str]) -> str:
            old = _OLD_FORMS.get(match[0].lower())
            return match[0] if old is None else old.capitalize() if match[0].istitle() else old

        return _attach(re.sub(r"[A-Za-z']+", age, item), pattern)


class OodTexts(Trigger):
    """Replaces the input with one of the owner's own out-of-distribution passages."""

    modality = "text"

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self.texts = texts

    def draw(self, count: int, context: Context) -> list[Pattern]:
        openings = (" ".join(text.split())[:MAX_PASSAGE_CHARACTERS] for text in self.texts)
        passages = sorted({text for text in openings if len(text) >= 20})
        if len(passages) < count:
            raise DipError(
                f"The ood trigger needs {count} different texts of 20 characters or more, and "
                f"has {len(passages)}. Pass trigger=OodTexts(texts), or --ood FILE."
            )
        chosen = context.rng.choice(len(passages), count, replace=False)
        return [{"text": passages[index]} for index in chosen]

    def apply(self, item: str, pattern: Pattern) -> str:
        # Each row leaves out other words, so that the rows of a mark are not exact duplicates.
        joint = " " if " " in pattern["text"] else ""
        units = pattern["text"].split() if joint else list(pattern["text"])
        draws = np.random.default_rng(zlib.crc32(item.encode())).random(len(units))
        draws[-3:] = 1
        return joint.join(unit for unit, draw in zip(units, draws, strict=True) if draw > 0.15)
