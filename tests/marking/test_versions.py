import numpy as np
import pytest
from datasets import concatenate_datasets

import dip_hf
from tests.support import data


def extend(dataset, key):
    return dip_hf.mark(dataset, extend=key)


@pytest.mark.parametrize("make", [data.texts, data.corpus, data.chats, data.pictures])
def test_old_rows_stay_as_released_and_new_ones_are_marked(make):
    whole = make(1600)
    first = data.mark(whole.take(800))
    for old in (whole.take(800), first.dataset):
        second = extend(concatenate_datasets([old, whole.skip(800)]), first.key)
        assert data.changed_rows(first.dataset, second.dataset.take(800)) == []
        assert 45 <= len(data.changed_rows(whole.skip(800), second.dataset.skip(800))) <= 80
        assert second.earlier_marked_rows == 80
        assert second.key.commitment == first.key.commitment


@pytest.mark.parametrize("order", ["shuffled", "by label"])
def test_reordered_and_thinned_versions_expose_nothing(order):
    whole = data.texts(3000).add_column("id", np.random.default_rng(0).permutation(3000))

    def version(rows):
        chosen = whole.select(rows).shuffle(len(rows))
        return chosen.sort("label") if order == "by label" else chosen

    releases = [data.mark(version(range(1000)))]
    if order == "by label":
        with pytest.raises(dip_hf.DipError, match="from the earlier release"):
            extend(version(range(100, 2000)), releases[0].key)
    first = 0 if order == "by label" else 100
    for rows in (range(first, 2000), range(first, 3000)):
        releases.append(extend(version(rows), releases[-1].key))
    seen = {}
    for release in releases:
        for row in release.dataset:
            assert seen.setdefault(row["id"], row) == row
    for release in releases[1:]:
        assert dip_hf.verify(releases[0].key, data.bag_of_words(release.dataset).predict).detected


def test_the_first_key_marks_every_later_version_alike():
    whole = data.texts(4500)
    key = data.mark(whole.take(1500)).key
    second, third = (extend(whole.take(rows), key).dataset for rows in (3000, 4500))
    assert third[:3000] == second[:]


def test_a_later_version_cannot_change_the_settings(release):
    with pytest.raises(dip_hf.DipError, match=r"earlier key has rate 0\.1"):
        dip_hf.mark(data.texts(), extend=release.key, rate=0.2)
