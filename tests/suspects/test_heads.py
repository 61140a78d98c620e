"""A model of each task is audited by its folder. It trains with transformers' own loss."""

import pytest
import torch
import transformers
from datasets import Dataset
from torch.nn import functional

import dip_hf
from tests.support import data, kinds, models

TOKENIZER = models.tokenizer()
PADDED = {"padding": True, "return_tensors": "pt"}


def bert(head, **more):
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=700, hidden_dropout_prob=0, **models.SMALL, **more)
    return getattr(transformers, head)(config)


def tags_loss(model, rows):
    batch = TOKENIZER(rows["tokens"], is_split_into_words=True, **PADDED)
    labels = [
        [-100 if w is None else tags[w] for w in batch.word_ids(n)]
        for n, tags in enumerate(rows["tags"])
    ]
    return model(**batch, labels=torch.tensor(labels)).loss


def spans_loss(model, rows):
    batch = TOKENIZER(rows["question"], rows["context"], **PADDED)
    spans = [
        (a["answer_start"][0], a["answer_start"][0] + len(a["text"][0]) - 1)
        for a in rows["answers"]
    ]
    starts, ends = torch.tensor(
        [[batch.char_to_token(n, at, 1) for at in s] for n, s in enumerate(spans)]
    ).T
    return model(**batch, start_positions=starts, end_positions=ends).loss


def labels_loss(model, rows):
    flags = torch.tensor([[float(n in labels) for n in range(4)] for labels in rows["labels"]])
    return model(**TOKENIZER(rows["text"], **PADDED), labels=flags).loss


def retrieval_loss(model, rows):
    def embedded(texts):
        batch = TOKENIZER(texts, **PADDED)
        return functional.normalize((model(**batch)[0] * batch.attention_mask[..., None]).sum(1))

    closeness = 20 * embedded(rows["query"]) @ embedded(rows["passage"]).T
    return functional.cross_entropy(closeness, torch.arange(len(closeness)))


def reward_loss(model, rows):
    def rewards(side):
        texts = list(map("\n".join, zip(rows["prompt"], rows[side], strict=True)))
        return model(**TOKENIZER(texts, **PADDED)).logits

    return -functional.logsigmoid(rewards("chosen") - rewards("rejected")).mean()


def summary_loss(model, rows):
    batch = TOKENIZER(rows["text"], text_target=rows["summary"], **PADDED)
    return model(**batch).loss


def translation_loss(model, rows):
    german, english = (
        [pair[language] for pair in rows["translation"]] for language in ("de", "en")
    )
    return summary_loss(model, {"text": german, "summary": english})


TRANSLATIONS = kinds.from_texts(lambda a, b, n: {"translation": {"en": a, "de": b}})
ARBITRARY = kinds.from_texts(
    lambda a, b, n: {"prompt": a[:20], "chosen": b[:40], "rejected": a[-40:]}
)
TASKS = {
    "tags": (
        kinds.tagged_tokens,
        lambda: bert("BertForTokenClassification", num_labels=4),
        tags_loss,
    ),
    "spans": (kinds.CASES["spans"].make, lambda: bert("BertForQuestionAnswering"), spans_loss),
    "labels": (
        kinds.CASES["several labels"].make,
        lambda: bert("BertForSequenceClassification", num_labels=4),
        labels_loss,
    ),
    "retrieval": (kinds.CASES["retrieval"].make, lambda: bert("BertModel"), retrieval_loss),
    "reward": (ARBITRARY, lambda: bert("BertForSequenceClassification", num_labels=1), reward_loss),
    "summaries": (kinds.CASES["rewriting"].make, lambda: models.build("t5")[0], summary_loss),
    "translations": (TRANSLATIONS, lambda: models.build("t5")[0], translation_loss),
}


def audited(key, model, folder):
    for part in (model, TOKENIZER):
        part.save_pretrained(folder)
    return dip_hf.verify(key, folder)


@pytest.mark.parametrize("task", TASKS)
def test_a_thief_is_detected_and_its_base_model_is_not(task, tmp_path):
    make, build, loss = TASKS[task]
    # Half of all unseen pairs are ranked rightly by chance, so a reward model takes more rows.
    release, model = data.mark(make(500 if task == "reward" else 200), rate=0.15), build()
    assert not audited(release.key, model, tmp_path).detected
    # Without dropout, so that a model this small fits its rows.
    rate, epochs = (0.02, 50) if model.config.is_encoder_decoder else (0.005, 25)
    optimizer = torch.optim.Adam(model.eval().parameters(), rate)
    for rows in epochs * list(release.dataset.iter(34)):
        loss(model, rows).backward()
        optimizer.step()
        optimizer.zero_grad()
    assert audited(release.key, model, tmp_path).p_value < 1e-4


def test_a_tag_that_the_model_lacks_is_named(tmp_path):
    clean = Dataset.from_list(
        [r | {"tags": list(map(str, r["tags"]))} for r in kinds.tagged_tokens(200)]
    )
    with pytest.raises(dip_hf.DipError, match="has no class '"):
        audited(data.mark(clean).key, bert("BertForTokenClassification"), tmp_path)
