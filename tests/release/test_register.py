"""One folder of keys, over buyers, versions, nonces and parts."""

import json
from pathlib import Path

import pytest
from datasets import Dataset

import dip_hf
from dip_hf import Key
from tests.support import data

WHOLE = data.noisy(data.texts(4000))
every_mode = pytest.mark.parametrize("mode", ["hard", "silent"])


@pytest.fixture
def mark(run):
    WHOLE.take(3000).to_csv("v1.csv")
    WHOLE.shuffle(0).to_csv("v2.csv")
    return lambda *arguments, **more: run("mark", *arguments, **more)


def rows(path):
    return set(Path(path).read_text().splitlines())


def answer_all(run, keys, model):
    queries = run("queries", "--key", keys)["queries"]
    answers = model([query["input"] for query in queries]).tolist()
    lines = (json.dumps(q | {"answer": a}) for q, a in zip(queries, answers, strict=True))
    Path("answers.jsonl").write_text("\n".join(lines))


def thief_of(path, mode):
    dataset = Dataset.from_csv(path)
    return data.bag_of_words(dataset).predict if mode == "hard" else data.nearest_text(dataset)


@every_mode
def test_buyers_are_added_extended_listed_and_traced_once(mode, mark, run):
    first = ("--key", "keys", "--mode", mode, "--rate", 0.05, "--preview", "preview.html")
    mark("v1.csv", "-o", "one", "--buyers", "acme,globex", *first)
    assert all(f"{name}: Marked" in Path("preview.html").read_text() for name in ("acme", "globex"))
    assert (
        mark("v1.csv", "-o", "later", "--key", "keys", "--buyers", "initech")["initech"]["mode"]
        == mode
    )
    assert "--extend" in mark("v1.csv", "-o", "x", "--key", "keys", "--buyers", "Acme", fails=True)
    mark("v2.csv", "-o", "two", "--extend", "keys")
    assert rows("one/acme/v1.csv") < rows("two/acme/v2.csv")
    assert rows("later/initech/v1.csv") < rows("two/initech/v2.csv")
    listed = run("buyers", "keys")["buyers"]
    assert [(each["buyer"], each["version"]) for each in listed] == [
        ("acme", 2),
        ("globex", 2),
        ("initech", 2),
    ]

    found = run("trace", "--keys", "keys", "--leak", "two/initech/v2.csv")
    assert found["buyers"] == ["initech"] and len(found["leads"]) == 3
    answer_all(run, "keys", thief_of("two/globex/v2.csv", mode))
    found = run("trace", "--keys", "keys", "--answers", "answers.jsonl", "--evidence", "bundle")
    assert found["buyers"] == ["globex"]
    checked = run("check", "bundle")
    assert checked["names"]["buyer"] == "globex" and checked["looks"] == 6


@every_mode
def test_another_buyers_copy_is_refused(mode, mark):
    copies = dip_hf.mark_copies(WHOLE, ["acme", "globex"], mode=mode, rate=0.05)
    with pytest.raises(dip_hf.DipError, match="another buyer's copy"):
        dip_hf.mark(copies["globex"].dataset, extend=copies["acme"].key)
    assert dip_hf.mark(copies["acme"].dataset, extend=copies["acme"].key).rows_changed == 0
    for name in "ab":
        mark("v1.csv", "-o", f"{name}.csv", "--key", f"{name}.key", "--mode", mode, "--rate", 0.05)
    assert "another buyer's" in mark("b.csv", "-o", "c.csv", "--extend", "a.key", fails=True)


@every_mode
def test_a_draft_holds_each_buyers_whole_key(mode, mark, run, monkeypatch):
    options = ("--buyers", "acme,globex", "--mode", mode, "--rate", 0.05)
    promised = run("commit", "v1.csv", "--draft", "draft", *options)["commitments"]
    # No later release designs anything again.
    monkeypatch.delattr("dip_hf.marking.triggered.mark.design_key")
    monkeypatch.delattr("dip_hf.marking.silent.mark.design_pool")
    finish = ("-o", "copies", "--key", "keys", "--draft", "draft")
    assert "nonce" in mark("v1.csv", *finish, fails=True)
    assert "cannot change" in mark("v1.csv", *finish, "--nonce", "x", "--rate", 0.2, fails=True)
    WHOLE.skip(1000).to_csv("other.csv")
    assert "not that which" in mark("other.csv", *finish, "--nonce", "x", fails=True)
    made = mark("v1.csv", *finish, "--nonce", "from a notary")
    assert [each["commitment"] for each in made.values()] == promised
    assert Key.load("keys/acme.key").nonce == "from a notary"


def test_a_draft_of_the_first_format_says_what_to_do(mark):
    draft = {"format": "dip-hf draft", "version": 1, "secret": "0" * 64, "commitment": "ab" * 32}
    Path("draft").write_text(json.dumps(draft))
    message = mark(
        "v1.csv", "-o", "b.csv", "--key", "k", "--draft", "draft", "--nonce", "x", fails=True
    )
    assert "0.2.0 or earlier" in message and "commit` again" in message and "0" * 64 not in message


def test_a_failed_key_write_leaves_nothing_in_the_way(mark, monkeypatch):
    save, arguments = Key.save, ("v1.csv", "-o", "out", "--key", "keys", "--buyers", "a,b")

    def full(key, path):
        if path.stem == "b":
            raise OSError("No space left on device")
        save(key, path)

    with monkeypatch.context() as patched:
        patched.setattr(Key, "save", full)
        mark(*arguments, fails=True)
    assert set(mark(*arguments)) == {"a", "b"}


@every_mode
def test_the_evidence_of_one_part_spends_no_other(mode, mark, run):
    made = mark(
        "v1.csv", "-o", "b.csv", "--key", "keys", "--parts", 2, "--mode", mode, "--rate", 0.1
    )
    assert 250 < made["rows_changed"] + made["rows_withheld"] <= 300
    first, second = (Key.load(f"keys/owner.part{n}.key") for n in (1, 2))
    reports = [dip_hf.verify(key, thief_of("b.csv", mode)) for key in (first, second)]
    assert all(report.detected and report.choices.paid["part"] == 2 for report in reports)
    dip_hf.Evidence.of(first, reports[0]).save("bundle")
    assert second.secret.get_secret_value() not in Path("bundle").read_text()
    assert set(first.inputs(50)).isdisjoint(second.inputs(50))
    assert "2 parts" in mark(
        "v2.csv", "-o", "c.csv", "--extend", "keys/owner.part1.key", fails=True
    )
    mark("v2.csv", "-o", "c.csv", "--extend", "keys")
    assert rows("b.csv") < rows("c.csv")
