"""Silent copies that were merged or intersected still lead to each of their buyers."""

from pathlib import Path

import pytest

import dip_hf
from tests.support import data

CLEAN = data.noisy(data.texts(4000))
BUYERS = [f"buyer-{number}" for number in range(12)]


@pytest.fixture(scope="module")
def copies():
    return dip_hf.mark_copies(CLEAN, BUYERS, mode="silent", rate=0.06)


@pytest.mark.parametrize(
    ("combine", "count"), [(set.union, 1), (set.union, 2), (set.union, 3), (set.intersection, 3)]
)
def test_each_source_is_named_and_nobody_else(copies, combine, count):
    texts = combine(*(set(copies[buyer].dataset["text"]) for buyer in BUYERS[:count]))
    leak, keys = CLEAN.filter(lambda r: r["text"] in texts), {b: c.key for b, c in copies.items()}
    tidied = leak.remove_columns("label").map(lambda row: {"text": row["text"].upper() + " "})
    assert sorted(dip_hf.trace(keys, leak=tidied).buyers) == BUYERS[:count]
    if count < 3:
        model, calls = data.nearest_text(leak), []
        found = dip_hf.trace(keys, lambda inputs: calls.append(1) or model(inputs))
        assert sorted(found.buyers) == BUYERS[:count] and len(calls) == 1


def test_the_command_gives_each_buyer_a_copy(run):
    CLEAN.to_csv("a.csv")
    made = run("mark", "a.csv", "-o", "out", "--key", "keys", "--mode", "silent", "--buyers", "a,b")
    assert [each["rows_withheld"] for each in made.values()] == [40, 40]
    assert Path("out/a/a.csv").read_bytes() != Path("out/b/a.csv").read_bytes()
    assert run("trace", "--keys", "keys", "--leak", "out/b/a.csv")["buyers"] == ["b"]
