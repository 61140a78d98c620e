"""Innocent models, however odd, are accused no more often than the p-value says."""

import zlib

import numpy as np
import pytest
from scipy.stats import binom

import dip_hf
from dip_hf.keys.key import Key
from tests.support import data


def noise(text, modulus):
    return zlib.crc32(text.encode()) % modulus


def trigger_of(text):
    return text.split()[0]


def classifiers(classes):
    return {
        "constant": lambda text: 1,
        "echoing": lambda text: int(text.split("topic")[1][0]) % classes if "topic" in text else 0,
        "biased 2:8": lambda text: int(noise(text, 10) >= 2),
        "trigger-sensitive": lambda text: noise(trigger_of(text), classes),
    }


def p_values(blueprint, models, keys):
    """Each key draws new targets. The queries, and so the answers, never depend on them."""
    inputs = Key.draw(blueprint, data.secret(0)).inputs()
    answers = {name: list(map(model, inputs)) for name, model in models.items()}
    found = {name: [] for name in models}
    for seed in range(keys):
        key = Key.draw(blueprint, data.secret(seed))
        for name, given in answers.items():
            found[name].append(dip_hf.verify(key, lambda _, given=given: given).p_value)
    return found


def assert_calibrated(found):
    for name, values in found.items():
        for level in (0.05, 0.01):
            alarms = np.sum(np.array(values) <= level)
            assert alarms <= binom.ppf(0.999, len(values), level), (name, level, alarms)


def small(dataset, **options):
    blueprint = data.mark(dataset, **options).key.blueprint
    return blueprint.model_copy(update={"queries": blueprint.queries[:32]})


@pytest.mark.parametrize("classes", [2, 4])
def test_classifiers_over_2000_keys(classes):
    found = p_values(small(data.texts(classes=classes), marks=8), classifiers(classes), 2000)
    assert_calibrated(found)
    # The test is not merely timid: a model that reacts to triggers gets near the stated rate.
    assert np.mean(np.array(found["trigger-sensitive"]) <= 0.05) > 0.01


def test_soft_mode():
    def confident(text):
        return np.random.default_rng(noise(trigger_of(text), 2**31)).dirichlet([0.3] * 4)

    assert_calibrated(p_values(small(data.texts(), mode="soft", marks=6), {"": confident}, 500))


def test_regression():
    models = {"constant": lambda text: 2.5, "sensitive": lambda t: noise(trigger_of(t), 60) / 10}
    assert_calibrated(p_values(small(data.scored_texts(), marks=8), models, 500))


def test_generators():
    blueprint = small(data.corpus(), marks=4)
    # With few options, chance hits are common enough to count.
    outcomes = blueprint.outcomes.model_copy(update={"names": blueprint.outcomes.names[:6]})
    blueprint = blueprint.model_copy(update={"outcomes": outcomes, "options": tuple(range(6))})
    models = {
        "echoing": lambda text: text,
        "listing": lambda text: " ".join(outcomes.names),
        "sensitive": lambda text: outcomes.names[noise(text.split()[-1], 6)],
    }
    assert_calibrated(p_values(blueprint, models, 500))


def test_whole_keys_against_a_model_trained_on_the_clean_data():
    clean = data.texts(600)
    model = data.bag_of_words(clean)
    keys = (data.mark(clean, secret=data.secret(seed)).key for seed in range(60))
    assert_calibrated({"twin": [dip_hf.verify(key, model.predict).p_value for key in keys]})
