"""Two disjoint lists of English nouns from WordNet (see NOTICE)."""

import re
from importlib.resources import files

_WORD = re.compile(r"[a-z]+")


def trigger_words() -> list[str]:
    """Concrete, uncommon things, each one token for BERT."""
    return files(__name__).joinpath("trigger_words.txt").read_text("utf-8").split()


def target_words() -> list[str]:
    """Words that are one token, after a space, for GPT-2 and SmolLM2."""
    return files(__name__).joinpath("target_words.txt").read_text("utf-8").split()


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.lower())
