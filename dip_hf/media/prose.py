"""Tell plain prose, which can take more words, from text that a program or a template reads."""

import re
from collections import Counter
from collections.abc import Sequence

# Only this much around the place of an edit is looked at.
NEAR = 400
MOST_SIGNS_PER_WORD = 0.2
SHORTEST_SENTENCE = 4
TEMPLATE_CHARACTERS = 7

_STRUCTURE = re.compile(
    r"""
    \A\s*(?: [{\[]\s*["'{\[\]}\d-] | <(?!unk>|br\b)[A-Za-z!?|/] | ``` | \#!|\#include | ---\n )
    | \A\s*(?:SELECT|INSERT|UPDATE|DELETE|CREATE|WITH)\s.*\b(?:FROM|INTO|SET|TABLE|AS)\b
    | ^\s*(?:def|class|func|fn|function)\s+\w+\s*[(:{]
    | ^\s*(?:from\s+[\w.]+\s+)?import\s+[\w.]+(?:,.*|\s+as\s+\w+)?$
    | ^\s*(?:Human|User|USER|Assistant|ASSISTANT):\s | ^\#{3,}\s*\w[\w ]*:
    | <\|\w+\|> | \[/?INST\] | </(?:think|s)> | <start_of_turn> | <<[^<>]+=[^<>]+>>
    | (?:\);|[{}])[ \t]*$
    """,
    re.VERBOSE | re.MULTILINE,
)
_SIGN = re.compile(r"[{}\[\]=|\\^]|\w[_(]\w|\(\)|->|::|</")
# Without any space: a number, a path, an address or a sequence.
_NO_WORD = re.compile(r"[\d/\\_@]|\w\.\w|.{25}")


def is_structured(text: str) -> bool:
    """Code, JSON, markup, a rendered chat, or a single value."""
    start = text[:NEAR]
    words = len(start.split())
    if words <= 1 and start.isascii() and _NO_WORD.search(start):
        return True
    # Some scripts have no spaces.
    words = max(words, (len(start.encode(errors="replace")) - len(start)) // 4)
    return (
        bool(_STRUCTURE.search(start))
        or len(_SIGN.findall(start)) > MOST_SIGNS_PER_WORD * words + 2
    )


def is_sentence(text: str) -> bool:
    """A shorter reply is an answer that is compared exactly, such as a name or a letter."""
    start = text[:NEAR]
    length = len(start.split()) if start.isascii() else max(len(start.split()), len(start) // 2)
    return length >= SHORTEST_SENTENCE and not is_structured(text)


def shared_start(texts: Sequence[str]) -> str | None:
    """The characters with which over half of the texts begin, as if from a template."""
    starts = Counter(text.lstrip()[:TEMPLATE_CHARACTERS] for text in texts)
    start, count = starts.most_common(1)[0]
    return start if 2 * count > len(texts) and len(start) == TEMPLATE_CHARACTERS else None
