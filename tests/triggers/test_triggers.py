"""One contract for every trigger."""

import json
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

import dip_hf
from dip_hf.common.words import target_words, trigger_words
from dip_hf.media import images
from dip_hf.triggers import BUILT_IN, Context, OodImages, OodTexts, default_for, name_of, tuning
from dip_hf.triggers.corpus import Corpus
from tests.support import data

PASSAGES = [f"Passage {n} tells of {n + 1} ships that sailed to harbour {n * 7}" for n in range(40)]
RNG = np.random.default_rng(0)
TRIGGERS = {
    f"{kind} {name}": make() for kind, table in BUILT_IN.items() for name, make in table.items()
}
TRIGGERS["text ood"] = OodTexts(PASSAGES)
TRIGGERS["image own ood"] = OodImages([data.picture(n % 4, RNG, (9, 7)) for n in range(20)])
SAMPLES = {"text": "You are reading a plain row.", "image": data.picture(0, RNG, (32, 32))}
CORPUS = Corpus(data.texts(200)["text"][:])


def of(modality):
    return pytest.mark.parametrize("name", [name for name in TRIGGERS if name.startswith(modality)])


@pytest.fixture(autouse=True)
def brief_tuning(monkeypatch):
    monkeypatch.setattr("dip_hf.triggers.tuning.STEPS", 2)


def draw(trigger, seed=0, count=12, **more):
    samples, rng = [SAMPLES[trigger.modality]], np.random.default_rng(seed)
    return trigger.draw(count, Context(rng, samples, corpus=CORPUS, **more))


@of("")
def test_patterns_are_keyed_plain_data_and_marks_differ(name):
    trigger = TRIGGERS[name]
    patterns, item = draw(trigger), SAMPLES[trigger.modality]
    assert patterns == draw(trigger) == json.loads(json.dumps(patterns))
    assert patterns != draw(trigger, seed=1)
    marked = [item, *(trigger.apply(item, pattern) for pattern in patterns)]
    assert all(first != second for first, second in combinations(marked, 2))


@of("text")
@given(text=st.text(min_size=1) | st.just("这是一个没有空格的句子。"), at_end=st.booleans())
def test_any_text(name, text, at_end):
    (pattern,) = draw(TRIGGERS[name], count=1, at_end=at_end)
    marked = TRIGGERS[name].apply(text, pattern)
    assert marked == TRIGGERS[name].apply(text, pattern) != text
    if name in ("text word", "text sentence"):
        assert text.strip() in marked


@of("image")
@given(
    size=st.tuples(st.integers(1, 50), st.integers(1, 50)),
    mode=st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "I", "F"]),
)
def test_any_image(name, size, mode):
    source = data.picture(1, np.random.default_rng(0), size)
    item = source.convert("L").convert(mode) if mode[0] in "IF" else source.convert(mode)
    before, (pattern,) = item.tobytes(), draw(TRIGGERS[name], count=1)
    marked = TRIGGERS[name].apply(item, pattern)
    assert (marked.size, marked.mode, marked.getpalette()) == (size, mode, item.getpalette())
    assert marked.tobytes() == TRIGGERS[name].apply(item, pattern).tobytes()
    assert item.tobytes() == before


@of("image")
def test_image_marks_are_still_told_apart_after_saving_as_jpeg(name):
    smooth = SAMPLES["image"].resize((6, 6)).resize((32, 32))
    marked = [TRIGGERS[name].apply(smooth, pattern) for pattern in draw(TRIGGERS[name])]
    saved = [images.open_image(data.encoded(image, "JPEG", quality=95), "") for image in marked]
    distances = np.square(np.array(saved, float)[:, None] - np.array(marked, float)).sum(
        axis=(2, 3, 4)
    )
    assert distances.argmin(axis=1).tolist() == list(range(len(marked)))


@given(seed=st.integers(0, 99), level=st.sampled_from([0, 128, 255]))
@example(seed=3, level=0)
def test_subtle_keeps_30_decibels_and_frame_keeps_the_middle(seed, level):
    for item in (
        data.picture(1, np.random.default_rng(seed), (32, 32)),
        Image.new("L", (32, 32), level),
    ):
        subtle, frame = (
            np.asarray(t.apply(item, draw(t, seed, 1)[0]), float) - np.asarray(item)
            for t in (TRIGGERS["image subtle"], TRIGGERS["image frame"])
        )
        assert 0 < np.square(subtle).mean() <= 255**2 / 1000
        assert frame.any() and not frame[4:-4, 4:-4].any()


def test_no_trigger_is_among_the_commonest_trigrams():
    rng = np.random.default_rng(0)
    # Word frequencies follow Zipf's law, as in real text.
    texts = [" ".join(f"w{n}" for n in row) for row in rng.zipf(1.3, (20_000, 12))]
    clean = Dataset.from_dict({"text": texts, "label": rng.integers(4, size=len(texts))})
    marked = data.mark(clean, rate=0.01).dataset["text"]
    counts = Counter(
        gram for w in map(str.split, marked) for gram in zip(w, w[1:], w[2:], strict=False)
    )
    assert all(word[1:].isdigit() for gram, _ in counts.most_common(100) for word in gram)


def test_sixteen_bit_images_keep_their_range():
    item = Image.fromarray(np.full((20, 20), 40_000, np.uint16))
    values = np.asarray(TRIGGERS["image patch"].apply(item, draw(TRIGGERS["image patch"])[0]))
    assert np.median(values) == 40_000 and np.ptp(values) > 20_000


def test_text_marks_share_no_rare_word_and_avoid_the_corpus():
    common = trigger_words()[:500]
    patterns = TRIGGERS["text word"].draw(100, Context(RNG, [" ".join(common)]))
    used = Counter(word for pattern in patterns for word in pattern["text"].split())
    assert max(used.values()) == 1 and not used.keys() & {*common, *target_words()}


class Suffix:
    modality = "text"

    def draw(self, count, context):
        return [f"zq{number}" for number in context.rng.choice(10**6, count, replace=False)]

    def apply(self, item, pattern):
        return f"{item} {pattern}"


def test_a_users_trigger_is_not_needed_to_verify(tmp_path):
    release = data.mark(data.texts(), trigger=Suffix())
    release.key.save(tmp_path / "key")
    key = dip_hf.Key.load(tmp_path / "key")
    assert dip_hf.verify(key, data.bag_of_words(release.dataset).predict).detected


FAINT = pytest.mark.parametrize("name", ["image ripples", "image specks"])


@FAINT
@given(
    seed=st.integers(0, 99),
    size=st.tuples(st.integers(8, 400), st.integers(8, 400)),
    mode=st.sampled_from(["L", "P", "RGB", "CMYK"]),
)
def test_faint_triggers_keep_30_decibels_at_any_size(name, seed, size, mode):
    item = data.picture(1, np.random.default_rng(seed), size).convert(mode)
    marked = TRIGGERS[name].apply(item, draw(TRIGGERS[name], seed, 1)[0])
    assert np.square(images.to_pixels(marked) - images.to_pixels(item)).mean() <= 1e-3


@FAINT
def test_they_leave_a_plain_background_and_a_grey_picture_as_such(name):
    item = Image.new("RGB", (32, 32))
    item.paste(data.picture(0, RNG).convert("L"), (8, 8))
    marked = np.asarray(TRIGGERS[name].apply(item, draw(TRIGGERS[name])[0]))
    assert not marked[:7].any() and not np.ptp(marked, axis=2).any()
    assert (marked != np.asarray(item)).any()


def test_the_tuned_network_is_the_published_one():
    pixels = torch.rand(2, 3, 40, 40)
    network = transformers.AutoModel.from_pretrained(tuning.NETWORK).eval()
    states = network((pixels - 0.45) / 0.225, output_hidden_states=True).hidden_states
    assert torch.allclose(
        tuning._features(pixels), states[tuning.STAGES].mean(dim=(2, 3)), atol=1e-4
    )


@pytest.mark.parametrize(
    ("mode", "side", "name"),
    [("L", 28, "specks"), ("RGB", 16, "specks"), ("RGB", 32, "ripples"), ("L", 500, "ripples")],
)
def test_the_default_suits_the_pictures(mode, side, name):
    assert name_of(default_for([Image.new(mode, (side, side))])) == name


@pytest.mark.parametrize("is_ink", [True, False])
def test_specks_fall_on_the_ground_only_of_ink(is_ink):
    rng, pixels = np.random.default_rng(0), np.zeros((28, 28), np.uint8)
    pixels[6:22, 6:22] = 255 if is_ink else rng.integers(60, 200, (16, 16))
    picture, trigger = Image.fromarray(pixels), default_for([Image.fromarray(pixels)])
    patterns = trigger.draw(10, Context(rng, [picture]))
    changed = np.any([np.asarray(trigger.apply(picture, p)) != pixels for p in patterns], axis=0)
    assert changed.any() and changed[:4].any() == is_ink
