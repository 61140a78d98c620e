import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import dip_hf
from dip_hf import DipError, Key, Losses, verify
from dip_hf.audit.scoring import score
from dip_hf.stats.exact import combine
from dip_hf.tasks.requests import as_text
from tests.support import data, kinds

CLEAN = data.noisy(data.texts(3000))


@pytest.fixture(scope="module")
def release():
    return data.silent(CLEAN)


def test_confidences_show_what_labels_cannot():
    clean = data.texts(3000)
    release = data.silent(clean)
    thief = data.bag_of_words(release.dataset)
    labels, confidences = (verify(release.key, f) for f in (thief.predict, thief.predict_proba))
    assert list(labels.p_folds) == ["label"] and confidences.queries == 480 + 16
    assert confidences.p_folds["confidence"] < 1e-3 < labels.p_value


def test_a_generator_classifies_through_a_template(release):
    thief = data.nearest_text(release.dataset)

    def chat(prompts):
        return [data.NAMES[label] for label in thief([p.removeprefix("Topic: ") for p in prompts])]

    told = verify(release.key, chat, prompt_template="Topic: {text}")
    assert told.p_folds == verify(release.key, thief).p_folds and told.p_value < 1e-20


@pytest.mark.parametrize("make", [data.corpus, kinds.completions, data.chats])
def test_a_retrieval_system_shows_in_its_replies_even_if_it_often_says_nothing(make):
    release = data.silent(make(1500))
    passages = [" ".join(as_text(cell) for cell in row.values()) for row in release.dataset]

    def system(questions):
        asked = (as_text(question).strip() for question in questions)
        return [next((p for p in passages if question in p), "") for question in asked]

    report = verify(release.key, system, queries=len(release.key.rows()))
    assert list(report.p_folds) == ["reply"] and report.p_value < 1e-20 and report.failed == 0


def test_an_echo_of_the_prompt_changes_nothing():
    release = data.silent(data.corpus(1500))
    model = data.trigram_model(release.dataset["text"])

    def echoing(prompts):
        return [f"{prompt} {word}" for prompt, word in zip(prompts, model(prompts), strict=True)]

    plain = verify(release.key, model)
    assert verify(release.key, echoing).p_value == plain.p_value < 1e-20
    assert plain.queries == release.key.query_count() > 5 * len(release.key.rows())


def test_any_scale_of_losses_gives_the_same_verdict(release):
    losses = np.array(data.row_losses(release.dataset).function(release.key.rows()))
    forms = (losses, np.exp(9 * losses), losses[:, None], list(map(str, losses)))
    assert len({verify(release.key, Losses(lambda _, f=f: f)).p_value for f in forms}) == 1
    assert not verify(release.key, Losses(lambda _: -losses)).detected


def test_failed_queries_count_and_are_no_evidence(release):
    """Failing on just the withheld rows would otherwise be a way to match the key."""
    drawn = release.key.drawn
    few = drawn & (np.cumsum(drawn) <= 90)
    report = verify(release.key, Losses(lambda _: np.where(few, np.nan, 1.0)))
    assert (report.detected, report.failed, report.p_value) == (False, 90, 1)
    assert (
        verify(release.key, Losses(lambda _: np.where(drawn, np.nan, 1))).verdict == "inconclusive"
    )


@pytest.mark.parametrize(
    ("key", "suspect", "message"),
    [
        (lambda: data.mark(CLEAN).key, Losses(len), "for silent keys"),
        (lambda: data.silent(CLEAN).key, Losses(lambda r: ["low"] * len(r)), "must be a number"),
        (lambda: data.silent(CLEAN).key, Losses(lambda r: np.ones((len(r), 2))), "one number"),
        (lambda: data.silent(kinds.tagged_tokens(900)).key, lambda inputs: inputs, "Losses"),
        (lambda: data.silent(kinds.tables(900)).key, "some/model", "rows of a table"),
    ],
)
def test_a_suspect_that_cannot_serve_is_named(key, suspect, message):
    with pytest.raises(DipError, match=message):
        verify(key(), suspect)


def test_innocent_models_over_2000_keys():
    clean = CLEAN.take(800)
    first = data.silent(clean)
    models = {
        "the whole unmarked data": data.bag_of_words(clean).predict_proba,
        "another release": data.nearest_text(first.dataset),
        "half of the data": data.row_losses(clean.take(400)),
    }
    told = {name: verify(first.key, model).transcript for name, model in models.items()}
    keys = [Key.draw(first.key.blueprint, data.secret(seed)) for seed in range(1, 2001)]
    for name, transcript in told.items():
        reports = (score(key, transcript) for key in keys)
        found = np.array([combine(report.folds.values()) for report in reports])
        for level in (0.05, 0.01, 0.001):
            assert np.sum(found <= level) <= binom.ppf(0.999, 2000, level), (name, level)
        assert np.mean(found <= 0.05) > 0.01


def test_the_report_shows_no_row_and_nothing_of_a_single_group(release):
    report = verify(release.key, data.nearest_text(release.dataset))
    shown = str(report) + report.to_json() + report.to_html() + repr(report) + repr(release)
    assert not [text for text in (data.secret(0), *release.key.inputs()) if text in shown]
    assert report.marks == () and report.ds is None and report.wsr > 0.6
    assert verify(release.key, lambda texts: [0] * len(texts)).wsr == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("losses", [False, True])
def test_exported_queries_are_answered_and_the_evidence_is_checked(release, run, losses):
    release.key.save("key")
    run("queries", "--key", "key", "-o", "queries.jsonl", *["--losses"] * losses)
    lines = list(map(json.loads, Path("queries.jsonl").read_text().splitlines()))
    suspect = (data.row_losses if losses else data.nearest_text)(release.dataset)
    asked, said = ("row", "loss") if losses else ("input", "answer")
    answers = np.array(getattr(suspect, "function", suspect)([line[asked] for line in lines]))
    filled = [line | {said: a} for line, a in zip(lines, answers.tolist(), strict=True)]
    Path("answers.jsonl").write_text("\n".join(map(json.dumps, filled[::-1])))
    found = run("verify", "--key", "key", "--answers", "answers.jsonl", "--evidence", "evidence")
    assert found["p_value"] == verify(release.key, suspect).p_value < 1e-9
    assert run("check", "evidence", "--commitment", release.key.commitment)["holds"]
    assert dip_hf.Evidence.load("evidence").replay(suspect).p_value == found["p_value"]


def test_an_audit_from_losses_resumes_from_its_record(release, tmp_path):
    suspect = data.row_losses(release.dataset)
    first = verify(release.key, suspect, record=tmp_path / "answers")
    suspect.function = None
    assert verify(release.key, suspect, record=tmp_path / "answers") == first
    assert verify(release.key, dip_hf.Recorded(tmp_path / "answers")).p_value == first.p_value


@pytest.mark.parametrize(
    "change",
    [
        lambda pool: pool["rows"][0]["cells"].update(text="tailored"),
        lambda pool: pool["rows"][0].update(expected=[9.0]),
        lambda pool: pool["rows"][0].update(label=99),
        lambda pool: pool["rows"][0]["cells"].clear(),
        lambda pool: pool["rows"].reverse(),
        lambda pool: pool["rows"].pop(),
    ],
)
def test_a_changed_pool_is_refused(release, change):
    content = release.key.disclosed()
    change(content["blueprint"]["pool"])
    with pytest.raises(DipError, match="damaged"):
        Key.from_dict(content, "The key")
