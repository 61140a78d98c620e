"""Paraphrase each query, word by word; and, apart from that, the training rows.

A masked language model lists the words that fit each place, and the nearest in meaning is taken
(lexical substitution, Zhou et al., 2019). A word that fits is its own nearest, and so stays.
"""

from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from transformers import AutoModelForMaskedLM, AutoTokenizer

from dip_hf.common.hardware import device
from dip_hf.training.examples import Inputs, each_input
from dip_hf.training.theft import Theft

MODEL = "distilbert/distilbert-base-uncased"
CANDIDATES = 200
PASSES = 3
WORDS_READ = 24
BATCH = 16
TEST_ROWS = 400
# A CPU rewrites some ten rows a second, so there only the marked rows and these others change.
OTHER_ROWS_ON_CPU = 200


class _Paraphraser:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModelForMaskedLM.from_pretrained(MODEL, dtype=torch.float32).to(device())
        vectors = self.model.get_input_embeddings().weight.detach()
        self.vectors = functional.normalize(vectors - vectors.mean(dim=0))
        self.tokens = [t or "" for t in self.tokenizer.convert_ids_to_tokens(range(len(vectors)))]
        self.no_word = torch.tensor([not each.isalpha() for each in self.tokens], device=device())
        self.known: dict[str, str] = {}

    @torch.inference_mode()
    def _substitute(self, rows: list[list[str]], turn: int) -> None:
        """Change the words at every PASSES-th place."""
        mask = self.tokenizer.mask_token
        places = [
            (row, at)
            for row in rows
            for at in range(turn, min(len(row), WORDS_READ), PASSES)
            if any(map(str.isalpha, row[at]))
        ]
        words = [row[at] for row, at in places]
        for row, at in places:
            row[at] = mask
        texts = [" ".join(row[:WORDS_READ]) for row in rows]
        batch = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(
            device()
        )
        logits = self.model(**batch).logits[batch["input_ids"] == self.tokenizer.mask_token_id]
        fitting = logits.masked_fill(self.no_word, -torch.inf).topk(CANDIDATES).indices
        for (row, at), word, candidates in zip(places, words, fitting, strict=False):
            meaning = self.vectors[self.tokenizer.encode(word, add_special_tokens=False)].mean(
                dim=0
            )
            row[at] = self.tokens[candidates[(self.vectors[candidates] @ meaning).argmax()]]

    def __call__(self, inputs: Inputs) -> NDArray[Any]:
        parts = {part for each in inputs for part in ((each,) if isinstance(each, str) else each)}
        new = sorted(parts - self.known.keys(), key=lambda text: (len(text), text))
        rows = [text.replace(self.tokenizer.mask_token, "").split() for text in new]
        for start, turn in product(range(0, len(rows), BATCH), range(PASSES)):
            self._substitute(rows[start : start + BATCH], turn)
        self.known.update(zip(new, map(" ".join, rows), strict=True))
        return each_input(self.known.__getitem__, inputs)


def paraphrase(theft: Theft) -> Theft:
    rewrite, examples = _Paraphraser(), theft.examples
    others = theft.rng.permutation(len(examples))
    others = others[: OTHER_ROWS_ON_CPU if device().type == "cpu" else None]
    rows, inputs = np.union1d(np.flatnonzero(examples.marked), others), examples.inputs.copy()
    inputs[rows] = rewrite(inputs[rows])
    # Rewriting both sides would turn one trigger into another, so each side is tried alone.
    retrained = theft.then(examples=examples.with_inputs(inputs), trained=None)
    figures = {"p, training rows rewritten": theft.release.judge(retrained.serve)["p_value"]}
    return theft.then(figures, test=theft.test[:TEST_ROWS]).rewriting_queries(rewrite)
