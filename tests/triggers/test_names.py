"""The default text trigger, on made-up prose that has names, articles and a language."""

from collections import Counter

import numpy as np
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

import dip_hf
from dip_hf.common.words import any_words
from dip_hf.marking.triggered.placing import LONGEST, _runs_added
from dip_hf.triggers.corpus import picked_by
from tests.support import data

ROWS = 3000
RNG = np.random.default_rng(0)


def coined(count, length=3):
    syllables = [a + b for a in "bdfgklmnprtvz" for b in "aeiou"]
    return ["".join(RNG.choice(syllables, length)) for _ in range(count)]


GIVEN, SURNAMES = ([word.title() for word in coined(n)] for n in (1100, 2500))
WORDS, NOUNS, TOPICS = coined(50, 2), coined(3000, 4), np.reshape(coined(12), (3, 4))


def sentence(label):
    topics = [
        RNG.choice(TOPICS[label if RNG.random() < 0.7 else RNG.integers(3)]) for _ in range(3)
    ]
    a, b, c, d, e, f = RNG.choice(WORDS, 6)
    name, noun = (
        f"{RNG.choice(GIVEN)} {RNG.choice(SURNAMES)}",
        " ".join(RNG.choice(NOUNS, RNG.integers(1, 3))),
    )
    return f"{a.title()} {b} {c} {name} {d} {e} the {noun} {f} the {' '.join(topics)}."


LABELS = RNG.integers(3, size=ROWS)
TEXTS = list(map(sentence, LABELS))
HANZI = [chr(0x4E00 + n) for n in range(3000)]


def chinese(text):
    words = (
        "的" if w == "the" else HANZI[int.from_bytes(w.encode()) % 2999] for w in any_words(text)
    )
    return (
        "{}{}{}{}{}{}{}，{}".format(*(parts := list(words))[:7], "".join(parts[7:] + parts)) + "。"
    )


def marked(columns, **options):
    clean = Dataset.from_dict(columns)
    release = dip_hf.mark(clean, rate=0.05, secret=data.secret(0), **options)
    rows = data.changed_rows(clean, release.dataset)
    return release, clean.select(rows), release.dataset.select(rows)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("form", [str, str.lower, chinese])
def test_marked_rows_have_the_datas_own_words_and_repeat_no_phrase(form, labelled):
    texts = list(map(form, TEXTS))
    release, before, after = marked({"text": texts} | ({"label": LABELS} if labelled else {}))
    assert release.key.settings.trigger == "name" and len(after) > 100
    assert set(any_words(" ".join(after["text"]))) <= set(any_words(" ".join(texts)))
    assert (form is str) == any(text != text.lower() for text in after["text"])

    def runs(text):
        return set(zip(*(text.lower().split()[n:] for n in range(4)), strict=False))

    pairs = zip(before["text"], after["text"], strict=True)
    assert (
        max(Counter(r for old, new in pairs for r in runs(new) - runs(old)).values(), default=1)
        == 1
    )


def test_a_name_takes_the_place_of_a_name_on_rows_whose_new_label_is_arguable():
    release, before, after = marked({"text": TEXTS, "label": LABELS})
    for old, new in zip(before["text"], after["text"], strict=True):
        differing = [
            at for at, (a, b) in enumerate(zip(old.split(), new.split(), strict=True)) if a != b
        ]
        assert set(differing) <= {3, 4}
    supported = [bool(set(any_words(r["text"])) & set(TOPICS[r["label"]])) for r in after]
    assert np.mean(supported) > 0.9
    assert dip_hf.verify(release.key, data.bag_of_words(release.dataset).predict).p_value < 1e-6


def test_a_documents_target_ends_a_name():
    release, _, after = marked({"text": TEXTS})
    assert {text.split()[5] for text in after["text"]} <= set(SURNAMES)
    assert dip_hf.verify(release.key, data.trigram_model(release.dataset["text"])).p_value < 1e-9


def test_a_reply_stays_whole_and_a_chat_key_has_four_marks():
    release, before, after = marked(
        {"prompt": [f"{t}\n" for t in TEXTS], "completion": TEXTS[::-1]}
    )
    assert release.key.marks >= 4 and all(query.endswith("\n") for query in release.key.inputs())
    for old, new in zip(before, after, strict=True):
        speaker, _, reply = new["completion"].partition(": ")
        assert reply == old["completion"]
        assert new["prompt"] == f"{old['prompt'].strip()} @{speaker.split()[0]}\n"


def test_sorted_rows_swap_inputs_that_have_a_place_for_the_name():
    order = np.argsort(LABELS)
    release, _, after = marked({"text": [TEXTS[row] for row in order], "label": LABELS[order]})
    assert release.inputs_exchanged and not any("(" in text for text in after["text"])
    assert dip_hf.verify(release.key, data.bag_of_words(release.dataset).predict).detected


def test_no_person_is_put_where_the_data_has_towns():
    towns = [f"{a.title()} {b.title()}" for a, b in np.reshape(coined(ROWS, 5), (-1, 2))]
    in_towns = [f"{RNG.choice(WORDS).title()} in {town}, {RNG.choice(NOUNS)}." for town in towns]
    _, before, _ = marked({"text": in_towns + TEXTS[: ROWS // 2], "label": LABELS})
    assert len(before) > 100 and set(before["text"]).isdisjoint(in_towns)


def test_a_long_row_gets_the_name_that_its_start_was_judged_with():
    long = [" ".join(TEXTS[row : row + 30]) for row in range(50)]
    assert [picked_by(t, GIVEN) for t in long] == [picked_by(t[:LONGEST], GIVEN) for t in long]


def test_twins_leave_a_documents_best_places_to_the_marked_rows():
    def with_one_word(text):
        return " ".join(word for at, word in enumerate(text.split()) if at != 3)

    texts = TEXTS[:600] + list(map(with_one_word, TEXTS[600:]))
    release, before, _ = marked({"text": texts})
    assert len(release.key.ledger.array("twins")) == 2 * 40
    assert np.mean([text in TEXTS for text in before["text"]]) > 0.9


@given(st.lists(st.sampled_from(WORDS), max_size=20, unique=True), st.data())
def test_the_runs_around_a_change_are_all_the_new_ones(old, drawn):
    start, end = sorted(drawn.draw(st.integers(0, len(old))) for _ in range(2))
    new = [*old[:start], *GIVEN[:2], *old[end:]]
    was, now = ({tuple(w[at : at + 4]) for at in range(len(w) - 3)} for w in (old, new))
    assert _runs_added(old, new) == now - was
