from pathlib import Path

import pytest

import dip_hf
from tests.support import data, models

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
