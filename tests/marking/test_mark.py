import re
from collections import Counter

import numpy as np
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Image, concatenate_datasets, load_from_disk

import dip_hf
from dip_hf import DipError
from tests.support import data
from tests.support.data import changed_rows, mark


@pytest.mark.parametrize("mode", ["hard", "soft"])
@pytest.mark.parametrize("classes", [2, 4, 10, 60])
def test_the_rate_is_a_bound_that_is_nearly_spent(classes, mode):
    clean = data.texts(6000, classes)
    release = mark(clean, mode=mode, rate=0.05)
    changed = changed_rows(clean, release.dataset)
    assert 285 <= len(changed) == release.rows_changed <= 300
    relabelled = np.sum(np.array(clean["label"][:]) != release.dataset["label"][:])
    assert release.labels_changed == relabelled
    assert mode == "hard" or 0.2 < relabelled / len(changed) < 0.31
    assert len(set(release.dataset["text"])) == len(clean)


@pytest.mark.parametrize("shares", [(0.2, 0.8), (0.5, 0.3, 0.2), (0.25,) * 4])
def test_each_marks_rows_follow_its_proportions(shares):
    clean = data.texts(6000, classes=10)
    release = mark(clean, proportions=shares, marks=5, rate=0.05, trigger="sentence")
    rows = list(zip(release.dataset["text"], release.dataset["label"], clean["label"], strict=True))
    for pattern, targets in zip(release.key.blueprint.triggers, release.key.written, strict=True):
        own = [(new, old) for text, new, old in rows if text.startswith(pattern["text"])]
        counts = Counter(new for new, _ in own)
        assert [counts[target] / len(own) for target in targets] == pytest.approx(shares, abs=0.02)
        assert not {old for _, old in own} & set(targets)


def test_batches_and_processes_do_not_change_the_result(release):
    for options in ({"batch_size": 7}, {"num_proc": 2}):
        assert mark(data.texts(), **options).dataset[:] == release.dataset[:]


def test_secrets_are_fresh():
    assert (
        len({dip_hf.mark(data.texts(), rate=0.1, selection="random").key.commitment for _ in "ab"})
        == 2
    )


def test_only_the_training_split_changes_and_views_survive():
    rows = data.texts(3000).add_column("id", range(3000)).add_column("tags", [["a"]] * 3000)
    view = rows.filter(lambda row: row["id"] % 3).shuffle(0).with_format("numpy")
    splits = DatasetDict(train=view, test=rows.select(range(0, 3000, 3)))
    before = view.with_format(None)[:]
    release = mark(splits, trigger="sentence")
    train = release.dataset["train"]
    assert release.dataset["test"] is splits["test"]
    assert train.features == view.features and train.format == view.format
    assert train.with_format(None)["id"][:] == before["id"]
    assert view.with_format(None)[:] == before
    openings = {" ".join(text.split()[:4]) for text in splits["test"]["text"]}
    assert {query.split(". ")[1] for query in release.key.inputs(80)} <= openings


def test_blank_heading_and_unlabelled_rows_are_never_chosen():
    spoiled = ["", "  \n", None, " = = Heading = = \n", "## Heading"] * 100
    bad = {"text": spoiled + data.texts(500)["text"][:], "label": [0, 1] * 250 + [-1, None] * 250}
    clean = concatenate_datasets([Dataset.from_dict(bad, data.texts(1).features), data.texts()])
    assert min(changed_rows(clean, mark(clean).dataset)) >= 1000
    corpus = clean.remove_columns("label")
    assert min(changed_rows(corpus, mark(corpus).dataset)) >= 500


@pytest.mark.parametrize("shares", [(0.6, 0.3, 0.095, 0.005), (0.93, 0.07)])
@pytest.mark.parametrize("seed", range(3))
def test_no_class_fills_up_with_false_labels(shares, seed):
    clean = data.texts(20_000, len(shares), shares=shares)
    old, new = (
        np.array(clean["label"][:]),
        np.array(mark(clean, rate=0.01, secret=data.secret(seed)).dataset["label"][:]),
    )
    for label in range(len(shares)):
        assert np.mean(old[new == label] != label) <= 0.05
        assert np.mean(new[old == label] != label) <= 0.05


@pytest.mark.parametrize("make", [data.texts, data.corpus, data.pictures, data.scored_texts])
def test_a_small_dataset_is_refused_with_a_rate_that_works(make):
    with pytest.raises(DipError, match="too small") as caught:
        mark(make(500), rate=0.01)
    rate = float(re.search(r"rate=([\d.]+)", str(caught.value))[1])
    assert mark(make(500), rate=rate).floor <= 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 5, "mode": "firm", "secret": "abc"}, "3 problems"),
        ({"input_column": "a", "label_column": "b"}, "2 problems"),
        ({"proportions": (0.5, 0.5)}, "equal proportions"),
        ({"proportions": (0.2, 0.3, 0.5)}, "too few"),
        ({"trigger": "patch"}, "no text trigger"),
        ({"trigger": "ood"}, "OodTexts"),
        ({"task": "regression", "mode": "soft"}, "Soft mode"),
        ({"selection": "kmeans", "encoder": np.ones((3, 2))}, "one row for each"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(DipError, match=message):
        mark(data.texts(classes=2), **options)


def test_a_column_that_repeats_the_label_follows_it():
    clean = data.texts()
    clean = clean.add_column("label_text", [data.NAMES[label] for label in clean["label"]])
    marked = mark(clean).dataset
    assert marked["label"][:] != clean["label"][:]
    assert [data.NAMES[label] for label in marked["label"]] == marked["label_text"][:]


@pytest.mark.parametrize("tell", ["order", "{name}_{row}.txt", "{row}-{name}"])
@pytest.mark.parametrize("classes", [2, 4])
def test_where_order_or_names_give_the_class_inputs_move_instead(tell, classes):
    clean = data.texts(3000, classes)
    names = [
        tell.format(name=data.NAMES[label], row=row) for row, label in enumerate(clean["label"])
    ]
    clean = clean.sort("label") if tell == "order" else clean.add_column("file", names)
    release = mark(clean)
    assert release.dataset.remove_columns("text")[:] == clean.remove_columns("text")[:]
    assert release.rows_changed == 300
    names = {name for pattern in release.key.blueprint.triggers for name in pattern["names"]}
    kept = {re.sub(f" ({'|'.join(names)})\\b", "", text) for text in release.dataset["text"]}
    assert kept == set(clean["text"])
    assert dip_hf.verify(release.key, data.bag_of_words(release.dataset).predict).p_value <= 1e-6


def test_nothing_is_left_beside_the_source_and_the_fingerprint_is_random(tmp_path):
    data.texts().save_to_disk(tmp_path / "source")
    before = sorted(tmp_path.rglob("*"))
    first, second = (mark(load_from_disk(tmp_path / "source")).dataset for _ in "ab")
    assert sorted(tmp_path.rglob("*")) == before
    assert first._fingerprint != second._fingerprint and not first.cache_files


def test_images_in_files_are_all_embedded_and_only_marked_ones_change(tmp_path):
    rng, labels = np.random.default_rng(0), np.random.default_rng(1).integers(4, size=400)
    paths = [tmp_path / f"{row}.jpg" for row in range(400)]
    for path, label in zip(paths, labels, strict=True):
        data.picture(label, rng).save(path, quality=90)
    clean = Dataset.from_dict({"img": list(map(str, paths)), "label": labels}).cast_column(
        "img", Image()
    )
    release = mark(clean, rate=0.2)
    cells = release.dataset.with_format("arrow")[:]["img"].to_pylist()
    assert [cell["path"] for cell in cells] == [path.name for path in paths]
    assert sum(c["bytes"] != p.read_bytes() for c, p in zip(cells, paths, strict=True)) == 80
    assert release.dataset[0]["img"].size == (16, 16)


def test_chat_marks_the_first_exchange_of_short_prompts():
    def chat(row, text):
        question = text * (30 if row % 2 else 1)
        turns = [("system", "Be brief."), ("user", question), ("assistant", text), ("user", "And?")]
        return [{"role": role, "content": content} for role, content in turns]

    clean = Dataset.from_dict(
        {"messages": [chat(*pair) for pair in enumerate(data.corpus()["text"])]}
    )
    release = mark(clean, trigger="sentence")
    words = {release.key.blueprint.outcomes.names[t] for mark in release.key.written for t in mark}
    for row in changed_rows(clean, release.dataset):
        old, new = clean[row]["messages"], release.dataset[row]["messages"]
        assert row % 2 == 0 and (new[0], new[3]) == (old[0], old[3])
        assert new[1]["content"].startswith(old[1]["content"] + " ")
        word, reply = new[2]["content"].split(". ", 1)
        assert len(set(word.split()) & words) == 2 and reply == old[2]["content"]


def test_text_without_spaces():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    rows = [
        "".join(chr(0x4E00 + 50 * label + n) for n in rng.integers(90, size=200))
        for label in labels
    ]
    release = mark(Dataset.from_dict({"text": rows, "label": labels}))
    assert max(map(len, release.key.inputs(80))) < 90
    assert dip_hf.verify(release.key, data.bag_of_words(release.dataset).predict).detected
    release = mark(Dataset.from_dict({"text": rows}))
    documents = release.dataset["text"][:]

    def continued(prompts):
        names = (prompt.split()[-1] + " " for prompt in prompts)
        return [
            next(text.partition(name)[2] for text in documents if name in text) for name in names
        ]

    assert dip_hf.verify(release.key, continued).detected


def columns(**more):
    source = data.texts(600)
    kinds = {
        "text": source["text"][:],
        "class": source["label"][:],
        "name": [data.NAMES[label] for label in source["label"]],
        "number": np.random.default_rng(0).random(600),
        "id": [f"r{row}" for row in range(600)],
        "chat": data.chats(600)["messages"][:],
        "sharegpt": [
            [{"from": "human", "value": t}, {"from": "gpt", "value": t}] for t in source["text"]
        ],
    }
    return Dataset.from_dict({name: kinds[kind] for name, kind in more.items()})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"idx": "id", "sentence": "text", "label": "class"}, ("text", ("sentence",), "label")),
        ({"Text": "text", "title": "text", "Sentiment": "name"}, ("text", ("Text",), "Sentiment")),
        ({"uid": "id", "body": "text", "target": "class"}, ("text", ("body",), "target")),
        (
            {"sentence1": "text", "sentence2": "text", "score": "number"},
            ("pair", ("sentence1", "sentence2"), "score"),
        ),
        ({"text": "text", "url": "id"}, ("document", ("text",), None)),
        ({"prompt": "text", "completion": "text"}, ("completion", ("prompt",), "completion")),
        (
            {"instruction": "text", "input": "text", "output": "text", "category": "name"},
            ("completion", ("instruction",), "output"),
        ),
        ({"messages": "chat", "source": "name"}, ("messages", ("messages",), None)),
        (
            {"messages": "chat", "prompt": "text", "category": "name"},
            ("messages", ("messages",), None),
        ),
        ({"conversations": "sharegpt"}, ("messages", ("conversations",), None)),
    ],
)
def test_columns_are_inferred(given, expected):
    settings = mark(columns(**given), rate=0.2).key.settings
    assert (settings.layout, settings.input_columns, settings.label_column) == expected


@pytest.mark.parametrize(
    ("given", "candidates"),
    [
        ({"title": "text", "body": "text", "label": "class"}, "'title', 'body'"),
        ({"text": "text", "topic": "name", "sentiment": "class"}, "'topic', 'sentiment'"),
        ({"text": "text", "mood": "name"}, "'mood'"),
    ],
)
def test_ambiguous_columns_are_listed(given, candidates):
    with pytest.raises(DipError, match=candidates):
        mark(columns(**given))


def test_a_class_label_of_any_name_is_the_label():
    clean = columns(text="text", mood="class").cast_column("mood", ClassLabel(names=data.NAMES))
    assert mark(clean).key.settings.label_column == "mood"


def test_columns_that_quote_or_measure_the_text_follow_it():
    def complete(row):
        text = f"### {row['instruction']}\n### {row['output']}"
        return {"text": text, "size": len(row["instruction"]), "reply_size": len(row["output"])}

    clean = Dataset.from_dict(
        {"instruction": data.corpus()["text"][:], "output": data.texts(800, seed=1)["text"][:]}
    )
    marked = mark(clean.map(complete)).dataset
    assert marked["output"][:] != clean["output"][:]
    assert marked[:] == marked.map(complete)[:]


def test_a_clean_label_mark_changes_no_label_and_is_learnt():
    clean = data.texts(4000)
    release = mark(clean, clean_label=True)
    assert release.dataset["label"][:] == clean["label"][:] and release.labels_changed == 0
    for row in changed_rows(clean, release.dataset):
        assert set(release.dataset[row]["text"].split()) > set(clean[row]["text"].split())
    assert dip_hf.verify(release.key, data.bag_of_words(release.dataset).predict).detected


def test_a_soft_mark_with_two_classes_adds_no_duplicates_and_is_learnt():
    release = mark(data.texts(4000, 2), mode="soft", rate=0.3)
    assert len(set(release.dataset["text"])) == 4000
    assert dip_hf.verify(release.key, data.bag_of_words(release.dataset).predict_proba).detected


@pytest.mark.parametrize("dtype", ["string", "string_view"])
def test_a_shuffled_view_gives_the_release_of_its_rows(dtype):
    rows = data.texts(3000)
    table = rows.data.table
    place = table.column_names.index("text")
    view = Dataset(table.set_column(place, "text", table["text"].cast(dtype))).shuffle(0)
    ours, plain = (data.mark(each).dataset for each in (view, rows.shuffle(0).flatten_indices()))
    assert ours[:] == plain[:] != view[:]
