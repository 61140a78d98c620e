"""A benchmark keeps all of its items and their right answers."""

import json
import re
from pathlib import Path

import pytest
from datasets import Dataset

import dip_hf
from tests.support import data

RIGHT = [(f"What is {n} plus 7?", f"={n + 7}", n * n % 7 % 4) for n in range(1000)]


def choices(right, place):
    return [right if at == place else f"{right}{at}" for at in range(4)]


LAYOUTS = {
    "a number": (
        lambda q, right, at: {"question": q, "choices": choices(right, at), "answer": at},
        lambda row: row["choices"][row["answer"]],
    ),
    "columns": (
        lambda q, right, at: {
            "question": q,
            **dict(zip("ABCD", choices(right, at), strict=True)),
            "answer": "ABCD"[at],
        },
        lambda row: row[row["answer"]],
    ),
    "labels": (
        lambda q, right, at: {
            "question": q,
            "choices": {"text": choices(right, at), "label": [*"1234"]},
            "answerKey": str(at + 1),
        },
        lambda row: row["choices"]["text"][int(row["answerKey"]) - 1],
    ),
    "nested": (
        lambda q, right, at: {
            "answerKey": "ABCD"[at],
            "question": {
                "stem": q,
                "choices": [
                    {"label": "ABCD"[n], "text": c} for n, c in enumerate(choices(right, at))
                ],
            },
        },
        lambda row: row["question"]["choices"]["ABCD".index(row["answerKey"])]["text"],
    ),
    "the text": (
        lambda q, right, at: {"question": q, "options": choices(right, at), "answer": right},
        lambda row: row["answer"],
    ),
}


def benchmark(name="a number", **more):
    rows = [LAYOUTS[name][0](*item) for item in RIGHT]
    return Dataset.from_list([row | {n: make(row) for n, make in more.items()} for row in rows])


@pytest.mark.parametrize("name", LAYOUTS)
def test_ten_items_get_another_order_and_stay_right(name, run):
    clean = benchmark(name)
    clean.to_json("a.jsonl")
    assert run("mark", "a.jsonl", "-o", "b.jsonl", "--key", "key")["rows_changed"] == 10
    released, key = (
        list(map(json.loads, Path("b.jsonl").read_text().splitlines())),
        dip_hf.Key.load("key"),
    )
    assert list(map(LAYOUTS[name][1], released)) == [right for _, right, _ in RIGHT]
    assert sum(old != new for old, new in zip(clean, released, strict=True)) == 10
    assert dip_hf.verify(key, data.row_losses(released)).p_value < 1e-7
    assert not dip_hf.verify(key, data.row_losses(clean)).detected
    assert [
        run("trace", "--keys", "key", "--leak", f)["buyers"] for f in ("b.jsonl", "a.jsonl")
    ] == [["key"], []]
    for earlier in (clean, Dataset.from_list(released)):
        assert dip_hf.mark(earlier, extend=key).dataset.to_list() == released


def test_an_item_whose_choices_refer_to_each_other_keeps_its_order():
    def row(item, number):
        return {"choices": [*item["choices"][:3], "Both A and B"]} if number % 2 else {}

    release = dip_hf.mark(benchmark().map(row, with_indices=True))
    assert not [number for number in release.marks if number % 2]


@pytest.mark.parametrize(
    "more", [lambda row: "ABCD"[row["answer"]], lambda row: f"{row['question']} See the notes."]
)
def test_a_column_that_may_name_a_place_leads_to_withholding(more):
    assert dip_hf.mark(benchmark(x=more)).rows_withheld == 10
    with pytest.raises(dip_hf.DipError, match="could make 'x' untrue"):
        dip_hf.mark(benchmark(x=more), relabel=True)


def test_a_topic_is_no_obstacle():
    words = data.texts(1000)["text"][:]
    topics = [re.sub(r"\d", lambda d: "klmnopqrst"[int(d[0])], text)[:20] for text in words]
    assert dip_hf.mark(benchmark().add_column("topic", topics)).rows_changed == 10


def test_answers_that_count_from_one_are_not_taken_from_zero():
    clean = benchmark().map(lambda row: {"answer": row["answer"] + 1})
    assert dip_hf.mark(clean).rows_changed == 0


def test_silent_mode_by_name_changes_no_item():
    release = dip_hf.mark(benchmark(), mode="silent")
    assert (release.rows_changed, release.rows_withheld) == (0, 10)
