"""Paraphrase by translating to German and back: the training rows, and then each query."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from dip_hf.hardware import device
from dip_hf.training.examples import each_input
from dip_hf.training.theft import Theft

LEGS = (
    ("google-t5/t5-small", "translate English to German: "),
    ("google/flan-t5-small", "Translate German to English: "),
)
BATCH = 32
LONGEST = 96
TEST_ROWS = 200
# A CPU translates a few rows a second, so there only the marked rows and these others change.
OTHER_ROWS_ON_CPU = 200


@torch.inference_mode()
def _translated(texts: list[str], name: str, instruction: str) -> list[str]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32).to(device())
    done = []
    for at in range(0, len(texts), BATCH):
        prompts = [instruction + text for text in texts[at : at + BATCH]]
        batch = tokenizer(
            prompts, padding=True, truncation=True, max_length=LONGEST, return_tensors="pt"
        )
        longest = int(1.5 * batch["input_ids"].shape[1])
        output = model.generate(**batch.to(device()), max_new_tokens=longest, do_sample=False)
        done += tokenizer.decode(output, skip_special_tokens=True)
    return done


def _round_trip(known: dict[str, str], inputs: NDArray[Any]) -> NDArray[Any]:
    parts = {part for each in inputs for part in ((each,) if isinstance(each, str) else each)}
    texts = new = sorted(parts - known.keys(), key=lambda text: (len(text), text))
    for leg in LEGS if new else ():
        texts = _translated(texts, *leg)
    known.update(zip(new, texts, strict=True))
    return each_input(known.__getitem__, inputs)


def paraphrase(theft: Theft) -> Theft:
    rewrite, examples = partial(_round_trip, {}), theft.examples
    others = theft.rng.permutation(len(examples))
    others = others[: OTHER_ROWS_ON_CPU if device().type == "cpu" else None]
    rows, inputs = np.union1d(np.flatnonzero(examples.marked), others), examples.inputs.copy()
    inputs[rows] = rewrite(inputs[rows])
    theft = theft.then(
        examples=examples.with_inputs(inputs), trained=None, test=theft.test[:TEST_ROWS]
    )
    as_asked = {"p, queries as sent": theft.release.judge(theft.serve)["p_value"]}
    return theft.then(as_asked).rewriting_queries(rewrite)
