"""A CoNLL file loses whole sentences, and nothing else."""

from pathlib import Path

import pytest

import dip_hf
from dip_hf.data import parts
from tests.support import kinds

ROWS = kinds.tagged_tokens(1000).to_list()
FORMS = {
    "a.conll": lambda n, word, tag: f"{word}\tT{tag}\n",
    "a.tsv": lambda n, word, tag: f"{word}\tT{tag}\r\n",
    "a.txt": lambda n, word, tag: f"{word if n else '#'} NN T{tag}\n",
    "a.conllu": lambda n, word, tag: (
        "# id = 1\n" * (n == 0) + f"{n}\t{word}\t_\tT{tag}" + "\t_" * 6 + "\n"
    ),
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_sentences_are_rows(name, large, run, monkeypatch):
    if large:
        monkeypatch.setattr(parts, "LARGE_BYTES", 20_000)
        monkeypatch.setattr(parts, "PIECE_BYTES", 30_000)
    blank = "\r\n" if name == "a.tsv" else "\n"
    sentences = [
        "".join(map(FORMS[name], range(12), row["tokens"], row["tags"], strict=False)) + blank
        for row in ROWS
    ]
    head = "-DOCSTART- -X- O\n\n" * (name == "a.txt")
    Path(name).write_bytes((head + "".join(sentences)).encode())
    assert run("mark", name, "-o", f"b{name}", "--key", "key")["rows_withheld"] == 10
    released = Path(f"b{name}").read_bytes().decode()
    kept = [sentence for sentence in sentences if sentence in released]
    assert len(kept) == 990 and released == head + "".join(kept)
    (row,) = dip_hf.Key.load("key").rows(1)
    assert len(row["tokens"]) == 12 and set(row["tags"]) <= {"T0", "T1", "T2", "T3"}
