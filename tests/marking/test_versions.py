import numpy as np
import pytest
from datasets import Dataset, concatenate_datasets

import dip_hf
from tests.support import data, kinds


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


def later(release, rows, **columns):
    return dip_hf.mark(Dataset.from_dict(rows[:] | columns), extend=release.key).dataset


def test_tidied_rows_and_retyped_labels_keep_their_marks():
    clean = Dataset.from_dict(data.texts()[:])
    release = data.mark(clean)
    tidied = later(
        release, clean, text=[f"{t}  " for t in clean["text"]], label=list(map(str, clean["label"]))
    )
    assert [text.strip() for text in tidied["text"]] == release.dataset["text"][:]
    assert tidied["label"][:] == list(map(str, release.dataset["label"]))


def test_a_withdrawn_row_gets_no_label_back(release):
    row, labels = next(iter(release.marks)), data.texts()["label"][:]
    labels[row] = -1
    assert later(release, data.texts(), label=labels)[row] == release.dataset[row] | {"label": -1}


def test_a_new_row_with_a_marked_premise_does_not_show_the_trigger():
    clean = kinds.pairs(1500)
    release = data.mark(clean)
    more = clean.select(list(release.marks)).map(
        lambda row: {"hypothesis": "Something else is said."}
    )
    whole = concatenate_datasets([more, clean]).shuffle(0)
    second = dip_hf.mark(whole, extend=release.key).dataset
    assert set(second["premise"]) == set(release.dataset["premise"])
    assert set(map(repr, release.dataset)) <= set(map(repr, second))
    assert sorted(
        r["label"] for r in second if r["hypothesis"] == "Something else is said."
    ) == sorted(more["label"])


@pytest.mark.parametrize("mode", ["hard", "silent"])
def test_edited_rows_are_known_by_their_id(mode):
    clean = data.texts().add_column("uid", [f"r{n * 7919 % 10007}" for n in range(1500)])
    release = data.mark(clean, mode=mode, id_column="uid")
    second = later(release, clean, text=[f"{text} more" for text in clean["text"]])
    assert second["uid"][:] == release.dataset["uid"][:]
    assert second["label"][:] == release.dataset["label"][:]
    assert dip_hf.trace({"a": release.key}, leak=release.dataset.remove_columns("uid")).buyers
    with pytest.raises(dip_hf.DipError, match="same id"):
        data.mark(concatenate_datasets([clean, clean.take(1)]), id_column="uid")


def test_without_ids_an_edited_marked_row_is_refused(release):
    texts, row = data.texts()["text"][:], next(iter(release.marks))
    texts[row] += " and a correction"
    with pytest.raises(dip_hf.DipError, match=f"Row {row + 1:,} is an edited form"):
        later(release, data.texts(), text=texts)


def test_images_that_were_saved_again_are_refused():
    clean = data.pictures(400)
    release = data.mark(clean, rate=0.25)
    again = [{"bytes": data.encoded(image, "BMP"), "path": None} for image in clean["image"]]
    with pytest.raises(dip_hf.DipError, match="edited form"):
        dip_hf.mark(
            Dataset.from_dict({"image": again, "label": clean["label"][:]}, clean.features),
            extend=release.key,
        )
