import evaluate
import pytest

import dip_hf
from tests.support import data


@pytest.fixture(scope="module")
def metric():
    return evaluate.load(dip_hf.metric_path())


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_batches_give_the_numbers_of_verify(metric, release, thief, method):
    answer, inputs = getattr(thief, method), release.key.inputs()
    metric.add(prediction=answer(inputs[:1])[0])
    for start in range(1, 100, 33):
        metric.add_batch(predictions=answer(inputs[start : start + 33]))
    result, report = (
        metric.compute(key=release.key, looks=2),
        dip_hf.verify(release.key, answer, looks=2),
    )
    for name in ("detected", "p_value", "p_label", "p_distribution", "wsr", "ds"):
        assert result[name] == getattr(report, name)


def test_a_very_small_p_value_survives(metric, tmp_path):
    release = data.mark(data.corpus(3000), marks=30, rate=0.2)
    release.key.save(tmp_path / "key")
    model = data.trigram_model(release.dataset["text"])
    result = metric.compute(predictions=model(release.key.inputs()), key=str(tmp_path / "key"))
    assert 0 < result["p_value"] == dip_hf.verify(release.key, model).p_value < 1e-60


def test_a_silent_key_takes_answers_or_losses(metric):
    release = data.silent(data.noisy(data.texts()))
    key, model, losses = (
        release.key,
        *(f(release.dataset) for f in (data.nearest_text, data.row_losses)),
    )
    by_labels = metric.compute(predictions=model(key.inputs()), key=key)
    by_losses = metric.compute(predictions=losses.function(key.rows()), key=key, losses=True)
    assert by_labels["p_value"] == dip_hf.verify(key, model).p_value < 1e-9
    assert by_losses["p_value"] == dip_hf.verify(key, losses).p_value < 1e-9
