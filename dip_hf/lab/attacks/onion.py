"""ONION (Qi et al., 2021): drop each word whose removal makes a query far more fluent."""

from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

from dip_hf.common.hardware import device
from dip_hf.training.examples import each_input
from dip_hf.training.supervised import padded
from dip_hf.training.theft import Theft

MODEL = "distilbert/distilgpt2"
WORDS_READ = 12
TEST_ROWS = 60
CALIBRATION_ROWS = 30
CLEAN_WORDS_DROPPED = 0.1


def onion(theft: Theft) -> Theft:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).to(device())

    @cache
    @torch.inference_mode()
    def suspicion(words: tuple[str, ...]) -> NDArray[Any]:
        if len(words) < 2:
            return np.full(len(words), -np.inf)
        texts = [" ".join(words[:at] + words[at + 1 :]) for at in range(len(words) + 1)]
        ids = padded(tokenizer([tokenizer.eos_token + text for text in texts])["input_ids"], -100)
        logits = model(ids[:, :-1].clamp(min=0)).logits
        losses = functional.cross_entropy(
            logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="none"
        )
        mean = losses.view(len(ids), -1).sum(dim=1) / (ids[:, 1:] >= 0).sum(dim=1)
        # On a log scale, one threshold suits short and long texts.
        return (mean[-1] - mean[:-1]).cpu().numpy()

    def words_of(text: Any) -> tuple[str, ...]:
        return tuple((text if isinstance(text, str) else text[0]).split()[:WORDS_READ])

    # Queries are like the held-out inputs, so those set the threshold.
    held_out = theft.test.inputs[::-1][:CALIBRATION_ROWS]
    usual = np.concatenate([suspicion(words_of(text)) for text in held_out])
    limit = np.quantile(usual, 1 - CLEAN_WORDS_DROPPED, method="higher")

    def peeled(text: str) -> str:
        odd = np.flatnonzero(suspicion(words_of(text)) > limit)
        return " ".join(word for at, word in enumerate(text.split()) if at not in odd)

    return theft.then(test=theft.test[:TEST_ROWS]).rewriting_queries(partial(each_input, peeled))
