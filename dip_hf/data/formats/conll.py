"""CoNLL files: a token and its tags on each line, and a blank line after each sentence."""

import re
from collections import Counter

import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Row
from dip_hf.data.formats.records import RecordFile

_SENTENCE = re.compile(r"(?:[ \t]*\S[^\r\n]*(?:\r\n|\n|\r|\Z))+")
_NO_TOKEN = re.compile(r"# |#\w+ =|-DOCSTART-")
# In CoNLL-U a line has ten fields, of which these are the word and its part of speech.
UNIVERSAL_FIELDS, FORM, UPOS = 10, 1, 3
LEAST_SENTENCES, MOST_TAGS = 3, 200


def _tagged(sentence: str) -> list[list[str]]:
    lines = [line.strip() for line in re.split(r"\r\n|\n|\r", sentence)]
    fields = [line.split("\t" if "\t" in line else " ") for line in lines if line]
    # "#" is a token too, and then its line has as many fields as the others.
    return [each for each in fields if not _is_comment(each, fields[-1])]


def _is_comment(fields: list[str], last: list[str]) -> bool:
    is_marked = _NO_TOKEN.match(" ".join(fields))
    return bool(is_marked) and (fields[0] != "#" or len(fields) != len(last))


def _token_and_tag(fields: list[str]) -> tuple[str, str]:
    universal = len(fields) == UNIVERSAL_FIELDS
    return (fields[FORM], fields[UPOS]) if universal else (fields[0], fields[-1])


def is_conll(start: str) -> bool:
    """Blocks of lines with equally many fields, of which the tags repeat."""
    sentences = [s for s in map(_tagged, _SENTENCE.findall(start)[:-1]) if s]
    lines = [fields for sentence in sentences for fields in sentence]
    if len(sentences) < LEAST_SENTENCES or len(lines) < 3 * len(sentences):
        return False
    ((width, count),) = Counter(map(len, lines)).most_common(1)
    tags = {_token_and_tag(fields)[1] for fields in lines}
    return width > 1 and count > 0.99 * len(lines) and len(tags) <= min(MOST_TAGS, len(lines) / 4)


class Conll(RecordFile):
    """A row is a sentence. Its tags are those of the last field."""

    TAIL = re.compile(r"[ \t]*(?:\r\n|\n|\r)|")

    def parse(self) -> None:
        found = list(_SENTENCE.finditer(self.text, self.start))
        # A block may end inside its last sentence.
        found = found if self.block.final else found[:-1]
        pairs = [list(map(_token_and_tag, _tagged(each[0]))) for each in found]
        self.spans = [each.span() for each, tagged in zip(found, pairs, strict=True) if tagged]
        self.table = pa.table(
            {
                name: pa.array([[p[at] for p in s] for s in pairs if s], pa.list_(pa.string()))
                for at, name in enumerate(("tokens", "tags"))
            }
        )

    def patched(self, row: int, cells: Row) -> str:
        raise DipError("A CoNLL file takes only a silent mark that withholds sentences.")
