"""No released row is invalid or inconsistent. The columns here have names that say nothing."""

import hashlib
import json
import pickle

import numpy as np
import pytest
from datasets import Dataset, DatasetDict, Image, concatenate_datasets, load_dataset

import dip_hf
from dip_hf import DipError
from dip_hf.media.prose import is_sentence, is_structured
from tests.support import data, kinds
from tests.support.data import changed_rows, mark

LABELLED = data.texts(1200).to_list()
RNG = np.random.default_rng(0)


def beside(make):
    return Dataset.from_list([row | {"x": make(row["text"], row["label"])} for row in LABELLED])


def replying(make):
    return Dataset.from_list(
        [{"prompt": r["text"], "output": make(r["text"][::-1])} for r in LABELLED]
    )


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def chatting(make):
    return Dataset.from_list([{"messages": make(r["text"], r["text"][::-1])} for r in LABELLED])


def span(text, label):
    start = text.index(" ", RNG.integers(30)) + 1
    return [{"at": start, "to": text.index(" ", start)}]


BROKEN = {
    "tokens": lambda: beside(lambda text, label: text.split()),
    "tags": lambda: beside(lambda text, label: [0] * (len(text) // 3)),
    "offsets": lambda: beside(span),
    "records as text": lambda: beside(lambda text, label: json.dumps({"n": len(text)})),
    "a quoted length": lambda: beside(lambda text, label: str(len(text))),
    "a rough length": lambda: beside(lambda text, label: len(text) // 4 + int(RNG.integers(2))),
    "a checksum": lambda: beside(lambda text, label: hashlib.md5(text.encode()).hexdigest()),
    "another case": lambda: beside(lambda text, label: text.upper()),
    "annotators": lambda: beside(lambda text, label: [label, label, int(RNG.integers(4))]),
    "chances": lambda: beside(lambda text, label: np.eye(4)[label].tolist()),
    "a nested copy": lambda: beside(lambda text, label: {"k": {"name": "abcd"[label]}}),
    "a noisy score": lambda: beside(lambda text, label: label + RNG.normal(0, 0.7)),
    "JSON replies": lambda: replying(lambda text: json.dumps({"topic": text})),
    "code replies": lambda: replying(lambda text: f"def f(x):\n    return {text!r}"),
    "SQL replies": lambda: replying(lambda text: f"SELECT a FROM b WHERE c = '{text}'"),
    "sums": lambda: replying(lambda text: f"{text} gives <<2+3=5>>5.\n#### 5"),
    "short answers": lambda: replying(lambda text: " ".join(text.split()[:2])),
    "a greeting": lambda: chatting(
        lambda q, a: [
            turn("assistant", "How can I help you?"),
            turn("user", q),
            turn("assistant", a),
        ]
    ),
    "rendered chats": lambda: Dataset.from_list(
        [{"text": f"[INST] {r['text']} [/INST] Yes."} for r in LABELLED]
    ),
    "several labels": lambda: Dataset.from_list(
        [r | {"label": f"{r['label']},7" if n % 3 else f"{n % 8}"} for n, r in enumerate(LABELLED)]
    ),
}
DOUBTFUL = {
    "a title": lambda: beside(lambda text, label: " ".join(text.split()[:3])),
    "an embedding": lambda: beside(lambda text, label: RNG.random(4).tolist()),
    "a loose link": lambda: beside(lambda text, label: label + RNG.normal(0, 2)),
    "a template": lambda: replying(lambda text: f"The answer is {text}"),
}
INDEPENDENT = {
    "an id": lambda: beside(lambda text, label: f"{RNG.integers(2**62):x}"),
    "a source": lambda: beside(lambda text, label: "abc"[RNG.integers(3)]),
    "a number": lambda: beside(lambda text, label: RNG.normal()),
    "a constant record": lambda: beside(lambda text, label: {"licence": ["MIT"]}),
    "a length": lambda: beside(lambda text, label: len(text)),
}


@pytest.mark.parametrize("name", BROKEN | DOUBTFUL)
def test_rows_that_an_edit_may_break_get_a_silent_mark_with_the_reason(name):
    clean = (BROKEN | DOUBTFUL)[name]()
    release = mark(clean)
    assert release.key.settings.mode == "silent" and release.reason in str(release)
    assert set(map(repr, release.dataset)) < set(map(repr, clean))
    if name in DOUBTFUL:
        assert mark(clean, mode="hard").rows_changed == 120
    else:
        with pytest.raises(DipError, match="mode='silent'"):
            mark(clean, mode="hard")


@pytest.mark.parametrize("name", INDEPENDENT)
def test_a_column_that_stays_true_leaves_the_hard_mark(name):
    summary = mark(INDEPENDENT[name]()).summary()
    assert summary["mode"] == "hard" and "valid" in summary["reason"] and "100" in summary["needs"]


def test_the_few_structured_rows_of_a_prose_dataset_are_never_chosen():
    rows = replying(str).to_list()
    clean = Dataset.from_list(
        [r | {"output": "[1, 2, 3, 4]"} if n % 6 == 0 else r for n, r in enumerate(rows)]
    )
    changed = changed_rows(clean, mark(clean).dataset)
    assert len(changed) == 120 and all(row % 6 for row in changed)


@pytest.mark.parametrize(
    "text",
    [
        "Shares fell 3% (AP) - on Monday, the firm said; others rose.",
        "<unk> said that it's a <unk> @-@ year plan [ sic ] .",
        "Great film!<br /><br />Would watch again :)",
        "Import duties rose again, from 5% to 7%.",
        "1. Boil the water\n2. Add the pasta\n- Drain it",
        "今天的天气很好，我们去公园散步。",
    ],
)
def test_prose_is_known_as_such(text):
    assert is_sentence(text)


@pytest.mark.parametrize(
    "text",
    [
        "for (i = 0; i < n; i++) {",
        "x = f(a[0]) | g(b_c)",
        "<p>Hi there</p>",
        "data/cat_1.jpg",
        "42",
    ],
)
def test_structure_is_known_as_such(text):
    assert is_structured(text)


def test_boxes_stay_with_their_picture_when_labels_follow_the_order():
    clean = data.pictures().sort("label").flatten_indices(keep_in_memory=True)
    clean = clean.add_column("x", RNG.integers(16, size=(800, 1, 4)).tolist())
    assert mark(clean).key.settings.mode == "silent"
    with pytest.raises(DipError, match="leave 'x' behind"):
        mark(clean, mode="hard")


def test_a_scored_crawl_is_a_corpus():
    rows = [
        {"text": r["text"], "url": f"https://a.example/{n}", "score": n / 300}
        for n, r in enumerate(LABELLED)
    ]
    release = mark(Dataset.from_list(rows))
    assert release.key.settings.task == "generation"
    assert release.dataset["score"][:] == [row["score"] for row in rows]


def test_no_marked_input_stands_elsewhere_in_any_split_or_column():
    pairs = kinds.pairs(2400)
    train = concatenate_datasets([pairs, pairs.select(range(400))])
    train = train.map(
        lambda r, n: {"hypothesis": pairs[n + 400]["premise"]} if n < 400 else {}, with_indices=True
    )
    release = mark(DatasetDict(train=train, test=pairs.select(range(800, 1200))))
    assert 1200 <= min(release.marks) <= max(release.marks) < 2400 and release.rows_changed > 200


def test_a_row_of_another_split_is_never_withheld():
    clean = data.noisy(data.texts(3000))
    key = data.silent(DatasetDict(train=clean, test=clean.take(1000)), rate=0.02).key
    assert set(key.inputs()) <= set(clean["text"][1000:])


def test_data_too_small_for_triggers_gets_a_silent_mark():
    release = mark(data.texts(1000), rate=0.01)
    assert release.rows_withheld == 10 and "too small" in release.reason
    with pytest.raises(DipError, match="too small"):
        mark(data.texts(1000), rate=0.01, trigger="word")


def test_a_weak_mark_says_so():
    skewed = data.texts(5800, classes=2, shares=(0.87, 0.13))
    assert "This mark is weak" in str(mark(skewed, rate=0.01))
    assert mark(skewed, rate=0.05).weakness is None


def test_the_cause_of_no_usable_rows_is_named():
    clean = Dataset.from_dict({"text": data.texts()["text"][:], "label": [0, 1] + [None] * 1498})
    with pytest.raises(DipError, match="1,498 have no label"):
        mark(clean)


def test_queries_have_the_system_prompt_or_the_context_of_training_rows():
    chats = chatting(
        lambda q, a: [turn("system", "Be brief."), turn("user", q), turn("assistant", a)]
    )
    assert {query[0]["content"] for query in mark(chats).key.inputs()} == {"Be brief."}
    with_context = replying(str).add_column("context", ["Some notes."] * 1200)
    assert all(query.endswith("\n\nSome notes.") for query in mark(with_context).key.inputs())


def test_a_constant_instruction_is_not_what_gets_marked():
    clean = (
        replying(str)
        .rename_column("prompt", "input")
        .add_column("instruction", ["Turn it."] * 1200)
    )
    release = mark(clean)
    assert release.key.settings.input_columns == ("input",)
    assert set(release.dataset["instruction"]) == {"Turn it."}


@pytest.mark.parametrize("mode", ["hard", "silent"])
def test_uneven_turns_give_one_result_from_a_file_and_from_its_dataset(mode, run, tmp_path):
    rows = [
        {
            "messages": [
                turn("user", r["text"]),
                turn("assistant", r["text"][::-1], reasoning_content="Hm"),
            ]
        }
        for r in LABELLED
    ]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "secret").write_text(data.secret(0))
    options = ("--mode", mode, "--rate", 0.1, "--selection", "random", "--secret-file", "secret")
    run("mark", "a.jsonl", "-o", "b.jsonl", "--key", "key", *options)
    loaded = load_dataset("json", data_files="a.jsonl", cache_dir="cache")["train"]
    written = list(map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines()))
    release = mark(loaded, mode=mode)
    assert release.key.inputs() == dip_hf.Key.load("key").inputs()
    assert written != rows and (mode == "silent" or release.dataset.to_list() == written)


def labelled_as(names):
    return Dataset.from_list(
        [row | {"label": names[row["label"] % len(names)]} for row in LABELLED]
    )


def test_minus_one_is_a_class_of_a_scale():
    assert mark(labelled_as([-1, 0, 1])).key.blueprint.outcomes.names == ("-1", "0", "1")
    assert mark(labelled_as([-1, 0, 1, 2])).key.blueprint.outcomes.names == ("0", "1", "2")


def test_a_common_label_that_may_mean_none_is_asked_about():
    clean = labelled_as(["NA", "EU", "AS"])
    with pytest.raises(DipError, match=r"unlabelled=\['NA'\]"):
        mark(clean)
    assert mark(clean, unlabelled=[]).key.blueprint.outcomes.names == ("AS", "EU", "NA")
    assert mark(clean, unlabelled=["NA"]).key.blueprint.outcomes.names == ("AS", "EU")


def test_thousands_of_classes_are_classes():
    clean = Dataset.from_list([r | {"label": f"topic{n % 300}"} for n, r in enumerate(LABELLED)])
    assert mark(clean).key.settings.task == "classification"


def test_bare_image_bytes_are_the_input():
    cells = data.pictures().with_format("arrow")[:].to_pydict()
    clean = Dataset.from_dict(
        {"png": [cell["bytes"] for cell in cells["image"]], "label": cells["label"]}
    )
    release = mark(clean)
    assert release.key.settings.layout == "image" and release.dataset.features == clean.features
    assert len(changed_rows(clean, release.dataset)) == 80
    assert dip_hf.trace({"a": release.key}, leak=release.dataset).buyers == ["a"]


def test_a_missing_image_is_named_with_its_row():
    cells = data.pictures().with_format("arrow")[:].to_pydict()
    cells["image"][6] = {"bytes": None, "path": "/absent/cat.png"}
    with pytest.raises(DipError, match=r"Row 7 names the file /absent/cat\.png"):
        mark(Dataset.from_dict(cells).cast_column("image", Image()))


def test_sounds_with_transcripts_are_withheld_whole():
    sounds = [{"bytes": b"RIFF0000WAVE%d" % n, "path": f"/home/{n}.wav"} for n in range(1200)]
    clean = Dataset.from_dict({"audio": sounds, "text": [row["text"] for row in LABELLED]})
    release = mark(clean)
    assert release.rows_withheld == 120
    assert {row["audio"]["bytes"] for row in release.key.rows()} < {s["bytes"] for s in sounds}


def test_a_marked_stream_cannot_be_shipped_as_an_object():
    stream = mark(data.texts().to_iterable_dataset()).dataset
    with pytest.raises(DipError, match="holds the unmarked"):
        pickle.dumps(stream)


def test_a_report_does_not_sort_two_class_marks_by_their_targets():
    clean = data.texts(3000, classes=2)
    for seed in range(4):
        key = mark(clean, secret=data.secret(seed)).key
        marks = dip_hf.verify(key, lambda texts: [0] * len(texts), queries=3 * key.marks).marks
        assert {each.answers for each in marks} == {3}
        assert [each.observed[1] for each in marks] == sorted(
            (m.observed[1] for m in marks), reverse=True
        )
