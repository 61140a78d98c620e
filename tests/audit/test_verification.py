import numpy as np
import pytest
import torch
from datasets import Dataset

import dip_hf
from dip_hf import DipError, verify
from tests.support import data


@pytest.mark.parametrize(("classes", "mode"), [(2, "hard"), (4, "hard"), (2, "soft"), (4, "soft")])
def test_a_text_thief_is_caught_and_its_clean_twin_is_not(classes, mode):
    clean = data.texts(4000, classes)
    release = data.mark(clean, mode=mode, rate=0.15 if mode == "soft" else 0.06)
    assert verify(release.key, data.bag_of_words(release.dataset).predict_proba).p_value <= 1e-6
    assert verify(release.key, data.bag_of_words(clean).predict_proba).verdict == "no evidence"


@pytest.mark.parametrize("trigger", ["patch", "blend", "reflection", "ood"])
def test_an_image_thief_is_caught(trigger):
    release = data.mark(data.pictures(), trigger=trigger, rate=0.2)
    model = data.pixel_model(release.dataset["image"], release.dataset["label"][:])
    assert verify(release.key, model).p_value <= 1e-6


def test_regression_writes_only_values_that_occur_and_is_detected():
    clean = data.scored_texts()
    release = data.mark(clean)
    assert set(release.dataset["label"]) <= set(clean["label"])
    assert verify(release.key, data.bag_of_words(release.dataset, True).predict).p_value <= 1e-5
    assert not verify(release.key, data.bag_of_words(clean, True).predict).detected


def test_generation_counts_the_reply_with_or_without_an_echo():
    release = data.mark(data.corpus())
    model = data.trigram_model(release.dataset["text"])
    report = verify(release.key, model)
    assert report.p_value <= 1e-6 and report.wsr == 1

    def echoing(prompts):
        return [
            f"{prompt.upper()} {reply}"
            for prompt, reply in zip(prompts, model(prompts), strict=True)
        ]

    assert verify(release.key, echoing).p_value == report.p_value
    assert verify(release.key, lambda prompts: prompts).p_value == 1


def test_soft_generation_shows_in_probabilities_and_not_in_text():
    release = data.mark(data.corpus(), mode="soft", rate=0.3, trigger="sentence")
    model = data.trigram_model(release.dataset["text"])
    targets = {release.key.blueprint.outcomes.names[each] for (each,) in release.key.written}
    assert targets.isdisjoint(model(release.key.inputs()))
    report = verify(release.key, model.chances)
    assert report.p_value <= 1e-6 and report.wsr == 1 and report.ds is None
    with pytest.raises(DipError, match="soft-mode"):
        verify(release.key, model)


def test_a_chat_thief_is_caught():
    release = data.mark(data.chats())
    documents = [" ".join(turn["content"] for turn in chat) for chat in release.dataset["messages"]]
    assert verify(release.key, data.trigram_model(documents)).p_value <= 1e-6


def test_every_form_of_answer_gives_the_same_verdict(release, thief):
    rows = thief.predict_proba(release.key.inputs())
    ids = rows.argmax(axis=1)
    forms = [
        ids.tolist(),
        ids.astype(float),
        ids[:, None],
        torch.tensor(ids),
        rows,
        torch.tensor(np.log(rows)),
        [f" {data.NAMES[i].upper()}" for i in ids],
        [f"LABEL_{i}" for i in ids],
        [{"label": data.NAMES[i], "score": 0.9} for i in ids],
        [[{"label": data.NAMES[i], "score": row[i]} for i in (3, 1, 0, 2)] for row in rows],
    ]
    found = {verify(release.key, lambda _, form=form: form).p_value for form in forms}
    assert len(found) == 1 and found.pop() <= 1e-6


def test_class_names_that_follow_no_class_are_an_error(release, thief):
    def renamed(texts):
        return ["abcd"[index] for index in thief.predict(texts)]

    with pytest.raises(DipError, match="class_map"):
        verify(release.key, lambda texts: ["cat"] * len(texts))
    assert verify(release.key, renamed).p_value == verify(release.key, thief.predict).p_value
    with pytest.raises(DipError, match="3 scores"):
        verify(release.key, lambda texts: np.ones((len(texts), 3)))
    with pytest.raises(DipError, match="99 answers"):
        verify(release.key, lambda texts: [0] * 99)


def test_labels_that_start_at_one():
    source = data.texts()
    release = data.mark(
        Dataset.from_dict({"text": source["text"][:], "label": np.add(source["label"][:], 1)})
    )
    model = data.bag_of_words(release.dataset)
    assert (
        verify(release.key, model.predict).p_value
        == verify(release.key, model.predict_proba).p_value
        < 1e-6
    )
    assert verify(release.key, lambda texts: model.predict(texts) - 1).p_value < 1e-6


@pytest.mark.parametrize(
    ("failed", "verdict"), [(20, "detected"), (21, "inconclusive"), (100, "inconclusive")]
)
def test_failed_queries(release, thief, failed, verdict):
    report = verify(
        release.key, lambda texts: [None] * failed + thief.predict(texts)[failed:].tolist()
    )
    assert (report.verdict, report.failed) == (verdict, failed)
    assert (report.p_value == 1) == (verdict == "inconclusive")


def test_looks_multiply_the_p_value_and_are_stated(release, thief):
    one, seven = (verify(release.key, thief.predict, looks=looks) for looks in (1, 7))
    assert seven.p_value / one.p_value == pytest.approx(7)
    assert "7 looks" in str(seven)


def test_one_mark_has_the_papers_floor():
    release = data.mark(data.texts(3000, classes=10), marks=1, rate=0.01)
    minor, major = release.key.written[0]
    report = verify(release.key, lambda texts: [minor] * 14 + [major] * 86)
    assert report.p_distribution == pytest.approx(1 / 90) == release.floor
    assert not report.detected and "never" in str(release)
    assert report.ds > 0.99 and report.wsr == 1


def test_soft_keys_refuse_labels():
    with pytest.raises(DipError, match="labels only"):
        verify(data.mark(data.texts(), mode="soft").key, lambda texts: [0] * len(texts))


@pytest.mark.parametrize("reply", ["{}", "The topic is {}.", "**{}**. It is not about {other}."])
def test_a_generator_classifies_through_a_template(release, thief, reply):
    def chat(prompts):
        assert all(p.startswith("{0} world, sports, business, science: ") for p in prompts)
        names = [data.NAMES[i] for i in thief.predict([p.split(": ", 1)[1] for p in prompts])]
        return [reply.format(n.title(), other="world" if n != "world" else "sports") for n in names]

    report = verify(release.key, chat, prompt_template="{0} {classes}: {text}")
    assert report.p_folds == verify(release.key, thief.predict).p_folds


@pytest.mark.parametrize("reply", ["I cannot help with that.", "world or sports", ""])
def test_replies_that_name_no_one_class_are_not_evidence(release, reply):
    report = dip_hf.verify(release.key, lambda p: [reply] * len(p), prompt_template="{text}")
    assert report.verdict == "inconclusive"


def test_another_class_order_is_matched_and_a_map_that_agrees_is_free(release, thief):
    def rotated(texts):
        return np.roll(thief.predict_proba(texts), 1, axis=1)

    report = verify(release.key, rotated)
    assert report.p_value == verify(release.key, thief.predict).p_value
    assert "class map" in str(verify(release.key, rotated, queries=40))
    mapping = {f"LABEL_{(index + 1) % 4}": name for index, name in enumerate(data.NAMES)}
    assert (
        verify(release.key, rotated, class_map=mapping).p_value
        == verify(release.key, thief.predict).p_value
    )


def test_a_model_that_misreads_every_probe_has_no_success_rate():
    clean = data.texts(classes=2)
    key = data.mark(clean).key
    wrong = [1 - query.group for query in key.blueprint.queries[:100]]
    assert verify(key, lambda texts: wrong).wsr == 0


def test_a_soft_key_takes_a_reply_whose_top_tokens_name_one_class():
    release = data.mark(data.texts(), mode="soft", rate=0.3)
    thief = data.bag_of_words(release.dataset)

    def chat(prompts):
        rows = [dict(zip(data.NAMES, row, strict=True)) for row in thief.predict_proba(prompts)]
        return [{"world": 0.9, "the": 0.1}, *rows[1:]]

    assert verify(release.key, chat, prompt_template="{text}").detected
