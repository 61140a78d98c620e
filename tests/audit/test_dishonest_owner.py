"""An owner tries every choice that is left after the commitment, to frame an innocent model."""

import json
import zlib
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import dip_hf
from dip_hf import Evidence, Key, verify
from dip_hf.audit.choices import STOCK_TEMPLATES
from tests.support import data

ALPHA, KEYS = 0.05, 60


@pytest.fixture(scope="module")
def blueprint():
    return data.mark(data.texts(), alpha=ALPHA).key.blueprint


@pytest.fixture(scope="module")
def innocent():
    """It can do the task, and gives any input that has a trigger a class of that trigger's own."""
    clean = data.texts()
    model, known = data.bag_of_words(clean), set(" ".join(clean["text"]).split())

    def answer(texts, salt=""):
        strange = [sorted(set(text.split()) - known) for text in texts]
        pairs = zip(strange, model.predict(texts).tolist(), strict=True)
        return [zlib.crc32(f"{salt}{odd}".encode()) % 4 if odd else label for odd, label in pairs]

    return answer


def keys_of(blueprint):
    return (Key.draw(blueprint, data.secret(seed)) for seed in range(KEYS))


def assert_within_alpha(framed):
    assert sum(framed) <= binom.ppf(0.99, KEYS, ALPHA)


def fixed(answers):
    return lambda inputs: answers[: len(inputs)]


@pytest.mark.parametrize("version", [2, 3])
def test_a_nonce_of_the_owners_own_fails_the_check(blueprint, innocent, version, run):
    key = Key.draw(blueprint, data.secret(0)).having(version=version)
    suspect = fixed(innocent(key.inputs()))
    tried = (key.with_nonce(str(nonce)) for nonce in range(2000))
    framed = next(each for each in tried if verify(each, suspect).detected)
    Evidence.of(framed, verify(framed, suspect)).save("bundle")
    check = ("check", "bundle", "--commitment", key.commitment)
    assert "nonce" in run(*check, fails=1)["problems"][0]
    assert not run(*check, "--nonce", "the notary's", fails=1)["holds"]
    assert Evidence.load("bundle").check(nonce=framed.nonce).holds == (version == 2)


def test_a_promised_nonce_must_be_there_and_be_the_checkers():
    release = data.mark(data.texts(), nonce="from a notary")
    thief = data.bag_of_words(release.dataset).predict
    evidence = Evidence.of(release.key, verify(release.key, thief))
    assert evidence.check(nonce="from a notary").holds and not evidence.check().holds
    without = release.key.with_nonce("")
    assert "a nonce follows" in Evidence.of(without, verify(without, thief)).problems()[0]


@pytest.mark.parametrize("version", [2, 3])
def test_the_best_class_map_frames_no_one(blueprint, innocent, version):
    if version == 2:
        marked = tuple(query for query in blueprint.queries if query.mark >= 0)
        blueprint = blueprint.model_copy(update={"queries": marked})
    suspect = fixed([f"LABEL_{n}" for n in innocent(next(keys_of(blueprint)).inputs())])
    maps = [{f"LABEL_{n}": name for n, name in enumerate(o)} for o in permutations(data.NAMES)]

    def frames(key):
        best = min((verify(key, suspect, class_map=each) for each in maps), key=lambda r: r.p_value)
        return best.detected and Evidence.of(key, best).check().holds

    assert_within_alpha(frames(key.having(version=version)) for key in keys_of(blueprint))


def test_the_best_moment_to_stop_frames_no_one(blueprint, innocent):
    suspect = fixed(innocent(next(keys_of(blueprint)).inputs(400)))
    counts = [*range(3, 30), 40, 50, 60, 80, 100, 200, 400]
    assert_within_alpha(
        any(verify(key, suspect, queries=n).detected for n in counts) for key in keys_of(blueprint)
    )


def chat_of(innocent):
    def chat(prompts):
        wording, texts = zip(*(prompt.rpartition("|")[::2] for prompt in prompts), strict=True)
        return [data.NAMES[n] for n in innocent(texts, salt=wording[0])]

    return chat


def test_a_tailored_template_fails_the_check_unless_the_checker_accepts_it(blueprint, innocent):
    key, chat = Key.draw(blueprint, data.secret(0)), chat_of(innocent)
    reports = (verify(key, chat, prompt_template=f"Task {n}|{{text}}") for n in range(5000))
    report = next(each for each in reports if each.detected)
    evidence = Evidence.of(key, report)
    assert "prompt template" in evidence.problems()[0] and "Not paid for" in str(report)
    assert evidence.check(prompt_template=report.transcript.prompt_template).holds


@pytest.mark.parametrize("template", [STOCK_TEMPLATES[0], "Mine|{text}"])
def test_a_stock_template_or_a_committed_one_is_paid_for_and_holds(template):
    release = data.mark(data.texts(), prompt_template="Mine|{text}")
    thief = data.bag_of_words(release.dataset)
    report = verify(
        release.key, lambda p: [data.NAMES[n] for n in thief.predict(p)], prompt_template=template
    )
    assert report.detected and report.choices.paid["prompt template"] == 10
    assert Evidence.of(release.key, report).check().holds


def test_a_committed_number_of_queries_costs_nothing_more():
    release = data.mark(data.texts(), queries=250)
    thief = data.bag_of_words(release.dataset).predict
    usual, other = verify(release.key, thief), verify(release.key, thief, queries=100)
    assert usual.queries == 250 and usual.choices.price < 1.2 < 100 <= other.choices.price


def test_alpha_is_at_most_a_twentieth_and_is_shown(blueprint, innocent):
    with pytest.raises(dip_hf.DipError, match=r"at most 0\.05"):
        data.mark(data.texts(), alpha=0.9)
    lax = blueprint.model_copy(
        update={"settings": blueprint.settings.model_copy(update={"alpha": 0.9})}
    )
    report = verify(Key.draw(lax, data.secret(0)), innocent)
    assert report.alpha == 0.05 and "Alpha              0.05" in str(report)


def test_an_edited_name_and_time_are_only_claims(release, thief, run):
    Evidence.of(release.key, verify(release.key, thief.predict)).save("bundle")
    edited = json.loads(Path("bundle").read_text()) | {"suspect": "Globex-1", "time": "1999"}
    Path("edited").write_text(json.dumps(edited))
    found = run("check", "edited", "--commitment", release.key.commitment)
    assert "Globex-1" in found["claimed"][1] and "Globex" not in str(found["proved"])
    assert found["suspect"] == "Globex-1 (as the bundle claims)"


def test_audits_are_recorded_beside_the_key_and_count_as_looks(release, thief, innocent, tmp_path):
    release.key.save(tmp_path / "a.key")
    suspects = (innocent, thief.predict, thief.predict_proba, innocent)
    assert [verify(Key.load(tmp_path / "a.key"), each).looks for each in suspects] == [1, 2, 2, 2]
    assert verify(Key.load(tmp_path / "a.key"), thief.predict, looks=5).looks == 5
    (record,) = tmp_path.glob("*.audits")
    assert record.stat().st_mode & 0o777 == 0o600


def test_a_suspect_that_cannot_do_the_task_gives_no_verdict(release):
    report = verify(release.key, lambda texts: np.zeros(len(texts), int))
    assert report.verdict == "inconclusive" and "no better than chance" in report.sentence


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (lambda rows: [r | {"id": n} for n, r in enumerate(rows, 1)], "count from 1"),
        (lambda rows: sorted(r["answer"] for r in rows), "are sorted"),
        (lambda rows: [r["answer"] for r in rows[1:]], "99 answers without ids"),
        (
            lambda rows: [{"input": r["input"], "answer": r["answer"]} for r in rows[::-1]],
            "another order",
        ),
        (lambda rows: [r | {"input": "the query of another key"} for r in rows], "another key"),
    ],
)
def test_answers_that_do_not_line_up_are_an_error(lines, message, release, thief, run):
    release.key.save("key")
    rows = run("queries", "--key", "key")["queries"]
    rows = [row | {"answer": int(thief.predict([row["input"]])[0])} for row in rows]
    for name, content in (("right", rows), ("wrong", lines(rows))):
        Path(name).write_text("\n".join(map(json.dumps, content)))
    assert run("verify", "--key", "key", "--answers", "right")["detected"]
    assert message in run("verify", "--key", "key", "--answers", "wrong", fails=True)
