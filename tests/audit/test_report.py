"""The page that a stranger gets."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dip_hf import verify
from dip_hf.audit.report import _odds
from tests.support import data


def words_of(report):
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]+>", "", report.to_html(), flags=re.S).split())


def obedient(key):
    """Gives every query its mark's main target, and every control its class."""
    queries = key.blueprint.queries[:100]
    answers = [key.written[q.mark][-1] if q.mark >= 0 else q.group for q in queries]
    return verify(key, lambda inputs: answers)


@pytest.mark.parametrize("classes", [2, 4])
def test_reports_of_different_draws_differ_in_the_p_value_alone(classes):
    first = data.mark(data.texts(classes=classes)).key
    keys = [first.with_nonce(str(nonce)) for nonce in range(8)]
    reports = [replace(obedient(key), time="2027-01-01T00:00") for key in keys]
    assert len({key.targets for key in keys}) == 8 and all(each.detected for each in reports)
    assert len({replace(each, p_value=1e-9).to_html() for each in reports}) == 1


def test_a_stranger_is_told_what_who_and_how(thief):
    release = data.mark(data.texts(), dataset_name="Headlines", owner="Acme")
    page = words_of(verify(release.key, thief.predict))
    expected = ("trained on “Headlines”?", "Acme", "dip_hf", "does not show who", "dip-hf check")
    assert all(each in page for each in (*expected, release.key.commitment))
    assert not re.search(r"\b(WSR|DS|[Ff]old)\b", page)


def test_an_innocent_model_does_not_look_guilty():
    key = data.mark(source := data.texts(classes=2)).key
    innocent = verify(key, data.bag_of_words(source).predict)
    failing = verify(key, lambda inputs: [1 if n < 30 else None for n in range(len(inputs))])
    assert (innocent.verdict, failing.verdict) == ("no evidence", "inconclusive")
    for report in (innocent, failing):
        assert re.findall(r"\d+%", words_of(report) + str(report)) == ["10%"]


@given(st.floats(-14, -1))
def test_odds_in_words_are_never_smaller_than_the_p_value(exponent):
    said = _odds(chance := 10**exponent).replace("a trillion", "1 trillion").split("1 in ", 1)[1]
    number, _, name = said.replace(",", "").partition(" ")
    against = float(number) * {"": 1, "million": 1e6, "billion": 1e9, "trillion": 1e12}[name]
    assert 1 / against >= chance or np.isclose(1 / against, chance, 1e-5, 0)
