from pathlib import Path

import pytest

import dip_hf
from dip_hf.data.loaded import Loaded
from dip_hf.marking.options import Options
from dip_hf.training.bench import Bench
from tests.support import data, kinds, models

OPTIONS = {"selection": "random", "secret": data.secret(0)}


def test_a_strong_mark_is_forecast_with_its_cost():
    forecast = dip_hf.trial(data.texts(6000), rate=0.1, clean=["normalise", "half"], **OPTIONS)
    assert forecast.strong and forecast.suggested_rate is None and len(forecast.attempts) == 1
    assert abs(forecast.utility["accuracy"] - forecast.twin_utility["accuracy"]) < 8
    assert str(forecast).startswith("Strong") and data.secret(0) not in repr(forecast)


def test_a_weak_mark_gets_a_rate_that_was_trained():
    forecast = dip_hf.trial(data.texts(6000), rate=0.005, **OPTIONS)
    assert not forecast.strong
    assert forecast.suggested_rate == forecast.attempts[-1].rate > 0.005
    assert forecast.attempts[-1].p_value <= forecast.goal


def test_the_command_tries_a_release_that_exists_and_writes_nothing(run):
    data.texts(6000).to_csv("a.csv")
    run("mark", "a.csv", "-o", "b.csv", "--key", "key", "--rate", 0.1, "--selection", "random")
    found = run("trial", "b.csv", "--key", "key", "--clean", "dedupe")
    assert found["p_value"] < 1e-3 and found["attempts"][0]["marked_rows"] == 600
    assert {path.name for path in Path().iterdir()} == {"a.csv", "b.csv", "key"}


@pytest.mark.parametrize("make", [data.corpus, data.chats])
def test_generation_trains_once(make, tmp_path):
    forecast = dip_hf.trial(make(600), rate=0.1, model=models.saved("gpt2", tmp_path), **OPTIONS)
    assert len(forecast.attempts) == 1 and not forecast.strong and forecast.suggested_rate > 0.1


def test_regression_reports_its_error():
    forecast = dip_hf.trial(data.scored_texts(3000), rate=0.25, **OPTIONS)
    assert list(forecast.utility) == ["mean absolute error"]


@pytest.mark.parametrize(("step", "message"), [("jpeg", "does not apply"), ("wash", "no cleaning")])
def test_a_wrong_step_is_refused(step, message):
    with pytest.raises(dip_hf.DipError, match=message):
        dip_hf.trial(data.texts(), clean=step, **OPTIONS)


@pytest.mark.parametrize("relabel", [False, True])
def test_a_silent_mark_on_a_table_is_forecast_with_a_forest(relabel):
    options = {"mode": "silent", "relabel": relabel, "rate": 0.02}
    forecast = dip_hf.trial(kinds.tables(3000), clean=["dedupe"], **OPTIONS | options)
    assert forecast.strong and forecast.model == "forest" and forecast.attempts[0].marked_rows == 60


def test_a_silent_release_that_exists_is_tried_from_its_key():
    release = data.silent(data.noisy(data.texts(3000)), relabel=True)
    assert dip_hf.trial(release.dataset, extend=release.key).attempts[0].wsr > 0.5


def test_a_silent_corpus_is_tried_by_losses(tmp_path):
    options = {"mode": "silent", "model": models.saved("gpt2", tmp_path), "rate": 0.05}
    forecast = dip_hf.trial(data.corpus(600), clean=["normalise"], **OPTIONS | options)
    assert len(forecast.attempts) == 1 and forecast.attempts[0].marked_rows == 30


def test_rows_of_no_known_task_have_no_stand_in():
    with pytest.raises(dip_hf.DipError, match="No stand-in"):
        dip_hf.trial(kinds.tagged_tokens(900), mode="silent")


def test_a_silent_release_holds_no_row_of_the_test():
    options = Options(mode="silent", rate=0.05, secret=data.secret(0))
    bench = Bench(Loaded(data.texts(2000)), options)
    assert not set(bench.test.inputs) & set(bench.release().examples.inputs)
