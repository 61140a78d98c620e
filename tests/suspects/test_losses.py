"""Language models give a silent key the best evidence that they have."""

import json
import math
from itertools import pairwise

import numpy as np
import pytest
import torch

from dip_hf import Endpoint, verify
from dip_hf.training.language import CHATML
from tests.support import data, kinds, models
from tests.support.servers import ModelApi, serving


@pytest.fixture(scope="module")
def release():
    return data.silent(data.corpus(800), rate=0.02)


def test_a_local_loss_is_the_models_own(release):
    model, tokenizer = models.build("llama")
    report = verify(release.key, (model, tokenizer))
    assert report.transcript.losses and report.queries == 64 and not report.detected
    for row, answer in zip(release.key.rows(5), report.transcript.answers, strict=False):
        ids = tokenizer(row["text"], return_tensors="pt").input_ids
        assert answer["loss"] == pytest.approx(model(ids, labels=ids).loss.item(), rel=1e-5)


@pytest.mark.parametrize(
    ("make", "family", "template"),
    [
        (data.corpus, "gpt2", None),
        (kinds.completions, "gpt2", CHATML),
        (kinds.completions, "t5", None),
        (data.chats, "llama", CHATML),
    ],
)
def test_a_model_that_trained_on_the_release_is_detected(make, family, template):
    release, (model, tokenizer) = data.silent(make(200), rate=0.1), models.build(family)
    tokenizer.chat_template = template

    def batch_of(rows):
        if family == "t5":
            texts = {"text": rows["prompt"], "text_target": rows["completion"]}
            return tokenizer(**texts, padding=True, return_tensors="pt")
        if "messages" in rows:
            texts = tokenizer.apply_chat_template(rows["messages"], tokenize=False)
        else:
            texts = list(map("\n".join, zip(*rows.values(), strict=True)))
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        return {**batch, "labels": batch.input_ids.masked_fill(batch.attention_mask == 0, -100)}

    assert not verify(release.key, (model, tokenizer)).detected
    batches, optimizer = (
        list(map(batch_of, release.dataset.iter(30))),
        torch.optim.Adam(model.parameters(), 0.01),
    )
    for batch in 25 * batches:
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert verify(release.key, (model, tokenizer)).p_value < 1e-4


def scoring_server(texts):
    """`echo` as vLLM answers it: the prompt's tokens, the first without a value, and one more."""
    known = {pair for text in texts for pair in pairwise(text.split())}

    def respond(method, path, headers, body):
        request = json.loads(body)
        assert path == "/v1/completions" and request["echo"] and request["max_tokens"] == 1
        words = request["prompt"].split()
        chances = [math.log(0.5 if pair in known else 0.01) for pair in pairwise(["", *words])]
        tokens = ["<s>", words[0], *(f" {word}" for word in words[1:]), " new"]
        logprobs = {"tokens": tokens, "token_logprobs": [None, *chances, -99]}
        return 200, {"choices": [{"text": request["prompt"] + " new", "logprobs": logprobs}]}, {}

    return respond


def test_an_endpoint_that_scores_text_is_asked_for_losses(release):
    with serving(scoring_server(release.dataset["text"])) as url:
        report = verify(release.key, Endpoint(f"{url}/v1", "name"))
    assert report.transcript.losses and report.p_value < 1e-9
    assert min(report.transcript.answers) == pytest.approx(-np.log([0.01, *[0.5] * 11]).mean())


@pytest.mark.parametrize(
    ("routes", "folds"),
    [(["/v1/completions"], ["reply", "next word"]), (["/v1/chat/completions"], ["reply"])],
)
def test_other_endpoints_are_asked_what_their_routes_allow(release, routes, folds):
    api = ModelApi(data.trigram_model(release.dataset["text"]), routes=routes)
    with serving(api) as url:
        report = verify(release.key, Endpoint(f"{url}/v1", "name"))
    assert list(report.p_folds) == folds and report.detected and report.failed == 0
    assert len(api.requests) <= report.queries + 4


def test_a_chat_that_the_template_refuses_is_scored_bare():
    key, (model, tokenizer) = data.silent(data.chats()).key, models.build("llama")
    bare = verify(key, (model, tokenizer), queries=8).transcript.answers
    tokenizer.chat_template = "{{ raise_exception('Roles must alternate') }}"
    assert verify(key, (model, tokenizer), queries=8).transcript.answers == bare
