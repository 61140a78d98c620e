"""The published procedure, written from its description. Each gives seconds for the whole job.

Embedding and generating are timed on a sample and scaled.
"""

from typing import Any

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from timing import seconds
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from dip_hf.media import encoders

SAMPLE, PROMPTS, NEW_TOKENS, STARTS = 512, 2, 100, 10


def _clustering(sample: Any, rows: int) -> float:
    """Of the sample's embeddings, repeated with noise up to the dataset's size."""
    rng = np.random.default_rng(0)
    points = rng.choice(np.asarray(sample, np.float32), rows)
    points += rng.standard_normal(points.shape, np.float32) * points.std()
    return seconds(lambda: MiniBatchKMeans(rows // 100, n_init=STARTS, random_state=0).fit(points))


@torch.inference_mode()
def select_texts(texts: list[str]) -> float:
    """MiniLM row by row, and then the clustering."""
    tokenizer = AutoTokenizer.from_pretrained(encoders.WORD_VECTORS)
    model, vectors = AutoModel.from_pretrained(encoders.WORD_VECTORS), []

    def embed() -> None:
        for text in np.random.default_rng(0).choice(texts, SAMPLE).tolist():
            vectors.append(model(**tokenizer(text, return_tensors="pt"))[0][0].mean(dim=0))

    return seconds(embed) * len(texts) / SAMPLE + _clustering(vectors, len(texts))


def select_images(dataset: Any) -> float:
    """VGG-16 features at 32 pixels, and then the clustering."""
    encode, vectors = encoders.load_encoder("vgg-16", "image"), []
    taken = seconds(lambda: vectors.extend(encode(dataset[:SAMPLE]["image"])))
    return taken * len(dataset) / SAMPLE + _clustering(vectors, len(dataset))


@torch.inference_mode()
def verify_generator(name: str, prompts: list[str], *, soft: bool) -> float:
    """One prompt at a time. Soft mode adds a forward pass for each prefix of the output."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(name),
        AutoModelForCausalLM.from_pretrained(name),
    )
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}

    def ask() -> None:
        for prompt in prompts[:PROMPTS]:
            batch = tokenizer(prompt, return_tensors="pt")
            output = model.generate(**batch, **lengths, pad_token_id=tokenizer.eos_token_id)
            for cut in range(1, NEW_TOKENS + 1) if soft else ():
                model(output[:, :-cut])

    return seconds(ask) * len(prompts) / PROMPTS
