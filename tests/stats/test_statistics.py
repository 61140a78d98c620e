import numpy as np
import pytest

import dip_hf
from dip_hf import Key
from dip_hf.stats import STATISTICS
from dip_hf.stats.base import Statistic, Table
from tests.support import data


class Votes(Statistic):
    """Counts the answers for the majority target, and notes what it was shown."""

    def __init__(self):
        self.shown = []

    def tables(self, answered, design):
        self.shown.append(repr((answered.scores.tolist(), answered.marks.tolist(), design)))
        counts = np.eye(design.marks)[answered.marks].T @ answered.scores
        return {"votes": Table(counts[:, design.options], (0, 1))}

    def floor(self, design):
        return len(design.options) ** -design.marks


def test_a_new_statistic_is_chosen_by_the_key_and_sees_no_target(release, thief, monkeypatch):
    monkeypatch.setitem(STATISTICS, 99, votes := Votes())
    usual = release.key.blueprint
    settings = usual.settings.model_copy(update={"scorer": 99})
    blueprint = usual.model_copy(update={"settings": settings})
    first, second = (Key.draw(blueprint, data.secret(seed)) for seed in (0, 1))
    assert first.commitment != release.key.commitment

    majorities = [first.written[query.mark][1] for query in blueprint.queries[:100]]
    obedient, other = (dip_hf.verify(key, lambda _: majorities) for key in (first, second))
    assert obedient.p_folds == {"votes": pytest.approx(first.floor)} and not other.detected
    assert "Votes fold" in str(obedient)
    assert votes.shown[0] == votes.shown[1]


@pytest.mark.parametrize("change", [{"scorer": 99}, {"layout": "hologram"}])
def test_a_key_with_an_unknown_statistic_or_kind_is_refused(release, change):
    content = release.key.disclosed()
    content["blueprint"]["settings"] |= change
    with pytest.raises(dip_hf.DipError, match="this version does not have"):
        Key.from_dict(content, "The key")
