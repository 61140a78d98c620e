"""Two disjoint lists of English nouns from WordNet (see NOTICE)."""

import re
from importlib.resources import files

_WORD = re.compile(r"[a-z]+")
# Chinese and Japanese have no spaces, so each of their characters is a word.
_ANY_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


def trigger_words() -> list[str]:
    """Concrete, uncommon things, each one token for BERT."""
    return files(__name__).joinpath("trigger_words.txt").read_text("utf-8").split()


def target_words() -> list[str]:
    """Words that are one token, after a space, for GPT-2 and SmolLM2."""
    return files(__name__).joinpath("target_words.txt").read_text("utf-8").split()


def any_words(text: str) -> list[str]:
    """The words of any script, in lower case."""
    return _ANY_WORD.findall(text.lower())


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.lower())
