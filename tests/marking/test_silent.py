import json
import pickle
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from datasets import Dataset, DatasetDict, concatenate_datasets
from threadpoolctl import threadpool_limits

import dip_hf
from dip_hf import DipError, Key, verify
from dip_hf.data.loaded import Loaded
from dip_hf.marking.options import Options
from dip_hf.marking.sampled import sample_of
from dip_hf.marking.silent.difficulty import judge
from tests.support import data, kinds
from tests.support.data import silent

CLEAN = data.noisy(data.texts(3000))


@pytest.fixture(scope="module")
def release():
    return silent(CLEAN)


def test_the_summary_says_what_was_done_and_what_an_audit_needs(release):
    summary = release.summary()
    assert (summary["rows_withheld"], summary["rows_changed"], summary["queries"]) == (
        120,
        0,
        480 + 16,
    )
    assert "120 of 3,000 rows withheld" in str(release) and "480 to 496 queries" in str(release)
    assert "labels alone will show little" not in str(release)
    assert "labels alone will show little" in str(silent(data.texts(3000)))


def test_only_the_training_split_loses_rows_and_the_object_holds_none_of_them(release):
    splits = DatasetDict(train=CLEAN.shuffle(0), test=data.texts(100, seed=1))
    marked = silent(splits)
    assert marked.dataset["test"] is splits["test"]
    withheld = set(CLEAN["text"]) - set(marked.dataset["train"]["text"])
    shipped = pickle.dumps(marked.dataset)
    assert len(withheld) == 120 and not [text for text in withheld if text.encode() in shipped]


def test_the_pool_is_settled_before_the_coins(release):
    promised = dip_hf.commit(CLEAN, mode="silent", rate=0.04, secret=data.secret(0))
    later = silent(CLEAN, nonce="from a notary").key
    assert later.commitment == promised != release.key.commitment
    assert later.inputs() == release.key.inputs() and later.targets != release.key.targets


def test_other_keys_take_other_pools(release):
    pools = [set(key.inputs()) for key in (release.key, silent(CLEAN, secret=data.secret(1)).key)]
    assert len(pools[0] & pools[1]) < 0.6 * len(pools[0])


def test_a_repeated_row_is_in_no_pool_whatever_its_case_or_label():
    copies = CLEAN.take(1500).map(lambda row: {"text": f" {row['text'].upper()}", "label": 0})
    key = silent(concatenate_datasets([CLEAN, copies]), rate=0.02).key
    assert set(key.inputs()) <= set(CLEAN["text"][1500:])


def test_no_class_is_drained():
    clean = data.noisy(data.texts(6000, shares=(0.8, 0.15, 0.04, 0.01)), share=0.02)
    counts = (np.bincount(d["label"][:]) for d in (silent(clean, rate=0.01).dataset, clean))
    assert np.divide(*counts).min() > 0.88


def test_many_classes_are_judged_in_blocks():
    release = silent(data.noisy(data.texts(4000, classes=60)))
    assert verify(release.key, data.nearest_text(release.dataset)).p_value < 1e-9


def test_relabel_keeps_every_row_and_input_and_what_repeats_the_label():
    clean = CLEAN.add_column("name", [data.NAMES[label] for label in CLEAN["label"]])
    release = silent(clean, relabel=True)
    marked = release.dataset
    assert marked["text"][:] == clean["text"][:]
    assert len(data.changed_rows(clean, marked)) == release.labels_changed == 120
    assert marked["name"][:] == [data.NAMES[label] for label in marked["label"]]
    assert verify(release.key, data.nearest_text(marked)).p_value < 1e-50
    assert not verify(release.key, data.nearest_text(clean)).detected
    assert dip_hf.trace({"a": release.key}, leak=marked.shuffle(0).take(1000)).buyers == ["a"]
    for earlier in (clean, marked):
        assert dip_hf.mark(earlier, extend=release.key).dataset[:] == marked[:]


def test_regression_shows_in_numbers():
    clean = data.scored_texts(3000)
    release = silent(clean)
    thief, twin = (data.bag_of_words(rows, True).predict for rows in (release.dataset, clean))
    assert verify(release.key, thief).p_value < 1e-3 < verify(release.key, twin).p_value


def test_the_users_own_embeddings_choose_the_pool():
    labels = np.array(CLEAN["label"][:])
    told = np.where(np.arange(3000) < 1000, np.roll(labels, 1), labels)
    vectors = np.eye(4)[told] + np.random.default_rng(0).normal(0, 0.05, (3000, 4))
    pool = silent(CLEAN, encoder=vectors, rate=0.01).key.inputs()
    assert np.isin(pool, CLEAN["text"][:1000]).mean() > 0.8


def test_withheld_rows_stay_out_of_a_tidied_reordered_version_with_new_ids():
    clean = kinds.tables(2000)
    release = silent(clean)
    later = clean.shuffle(0).map(lambda r, n: {"id": n, "job": r["job"].upper()}, with_indices=True)
    second = dip_hf.mark(concatenate_datasets([later, later]), extend=release.key).dataset
    assert sorted(second["income"]) == sorted(2 * release.dataset["income"][:])


def test_other_data_is_no_later_version(release):
    with pytest.raises(DipError, match="none of the key's rows"):
        dip_hf.mark(data.texts(seed=5), extend=release.key)


def test_a_loss_function_gets_each_row_as_the_dataset_gives_it(tmp_path):
    def row(n):
        odd = {"when": datetime(2020, 1, 1) + timedelta(hours=n), "day": date(2020, 1, 1 + n % 28)}
        odd |= {"took": timedelta(seconds=n), "price": Decimal(n) / 4, "raw": bytes([n % 256, 0])}
        return odd | {"ratio": float("inf") if n % 2 else n / 7, "tag": {"$bytes": str(n)}}

    clean = Dataset.from_list(list(map(row, range(1000))))
    silent(clean, task="other").key.save(tmp_path / "key")
    rows, given = Key.load(tmp_path / "key").rows(), clean.to_list()
    assert len(rows) == 640 and all(each in given for each in rows)


def words(n):
    return " ".join(data.sentences([n % 4], np.random.default_rng(n)))


def turn(role, content):
    return {"role": role, "content": content}


def exchange(n, wrapped):
    return [turn("user", wrapped(words(n))), turn("assistant", wrapped(words(n + 1)))]


LAYOUTS = {
    "preference": lambda n: {"prompt": words(n), "chosen": words(n + 1), "rejected": words(n + 2)},
    "with a source": lambda n: {"a": words(n), "b": words(n + 1), "c": [n], "source": "ab"[n % 2]},
    "multi-label": lambda n: {"text": words(n), "labels": [n % 3, 3]},
    "translation": lambda n: {"translation": {"en": words(n), "de": words(n + 1)}},
    "choices": lambda n: {"question": words(n), "choices": [f"a{n}", "b"], "answer": n % 2},
    "two texts": lambda n: {"title": words(n), "body": words(n + 1), "label": n % 4},
    "greeting": lambda n: {"messages": [turn("assistant", "Hello"), *exchange(n, str)]},
    "content parts": lambda n: {"messages": exchange(n, lambda t: [{"type": "text", "text": t}])},
    "irregular": lambda n: {"calls": [{"q": words(n)}, {"q": n}]},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_layout_loses_whole_lines_and_is_verified_from_losses(name, run, tmp_path):
    rows = list(map(LAYOUTS[name], range(1000)))
    lines = [json.dumps(row) + "\n" for row in rows]
    (tmp_path / "a.jsonl").write_text("".join(lines))
    run("mark", "a.jsonl", "-o", "b.jsonl", "--key", "key", "--mode", "silent", "--rate", 0.04)
    released = (tmp_path / "b.jsonl").read_text().splitlines(keepends=True)
    assert len(released) == 960 and released == [line for line in lines if line in set(released)]
    assert verify(Key.load("key"), data.row_losses(map(json.loads, released))).p_value < 1e-6


def test_a_column_that_may_be_the_label_is_asked_about():
    clean = CLEAN.rename_column("label", "mood").map(lambda row: {"mood": row["mood"]})
    with pytest.raises(DipError, match="'other'"):
        silent(Dataset.from_dict(clean[:]))


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (CLEAN, {"trigger": "word", "marks": 3}, "take no trigger, marks"),
        (CLEAN, {"mode": "hard", "relabel": True}, "relabel is for mode 'silent'"),
        (CLEAN.sort("label"), {"relabel": True}, "would stand out"),
        (data.corpus(), {"relabel": True}, "needs rows with classes"),
        (CLEAN.take(300), {"rate": 0.01}, "With rate=0.027 it would work"),
        (CLEAN.select([0, 1, 2] * 500), {"input_column": "text"}, "1,500 are repeated"),
        (CLEAN.filter(lambda row: row["label"] == 1), {}, "fewer than two"),
        (CLEAN, {"label_column": "absent"}, "no column 'absent'"),
        (kinds.tagged_tokens(500), {"mode": "hard"}, "With mode='silent' no row changes"),
    ],
)
def test_what_cannot_work_is_refused(dataset, options, message):
    with pytest.raises(DipError, match=message):
        silent(dataset, **options)


def test_margins_do_not_depend_on_the_number_of_threads():
    clean, found = data.pictures(2000), set()
    sample = sample_of(Loaded(clean), Options(), 0, "silent")
    for threads in (1, 2):
        with threadpool_limits(threads):
            rows, rng = np.arange(2000), np.random.default_rng(0)
            found.add(judge(sample, rows, np.array(clean["label"]), None, rng).margins.tobytes())
    assert len(found) == 1
