import numpy as np
import pytest

from dip_hf.marking.triggered.selection import representatives
from dip_hf.media.encoders import load_encoder
from tests.support import data


def test_the_choice_covers_the_data_better_than_chance():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(50, 8))[rng.integers(50, size=2000)] + rng.normal(0, 0.1, (2000, 8))

    def distance(rows):
        return np.square(points[:, None] - points[rows]).sum(axis=2).min(axis=1).mean()

    assert distance(representatives(points, 50, rng)) < 0.7 * distance(np.arange(50))


@pytest.mark.parametrize("count", [30, 1100])
def test_rows_are_distinct_even_if_embeddings_are_not(count):
    assert len(set(representatives(np.ones((1200, 2)), count, np.random.default_rng(0)))) == count


def test_a_function_and_its_embeddings_choose_the_same_rows():
    def lengths(texts):
        return np.array([[len(text), text.count("x")] for text in texts])

    clean = data.texts()
    by_function, by_array = (
        data.mark(clean, selection="kmeans", encoder=encoder).dataset[:]
        for encoder in (lengths, lengths(clean["text"]))
    )
    assert by_function == by_array != data.mark(clean).dataset[:]


@pytest.mark.parametrize("name", [None, "minilm"])
def test_pretrained_text_encoders_put_like_texts_together(name):
    texts = [
        "the dog barked at a puppy",
        "bank shares and bonds fell",
        "a puppy and dogs",
        "stocks fell",
    ]
    rows = load_encoder(name, "text")(texts)
    assert (rows[2:] @ rows[:2].T).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("make", [data.texts, data.pictures])
def test_the_default_selection(make):
    assert data.mark(make(400), selection="kmeans", rate=0.2).rows_changed == 80
