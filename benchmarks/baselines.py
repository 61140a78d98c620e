"""The published procedure, written from its description. Each gives seconds for the whole job.

The slow steps are timed on a sample and scaled.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from dip_hf.encoders import WORD_VECTORS, load_encoder

SAMPLE = 512


def seconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@torch.inference_mode()
def select_texts(texts: list[str]) -> float:
    """MiniLM row by row. The clustering that follows is left out, in the baseline's favour."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(WORD_VECTORS),
        AutoModel.from_pretrained(WORD_VECTORS),
    )
    sample = np.random.default_rng(0).choice(texts, SAMPLE).tolist()
    taken = seconds(lambda: [model(**tokenizer(text, return_tensors="pt")) for text in sample])
    return taken * len(texts) / SAMPLE


def select_images(dataset: Any) -> float:
    """VGG-16 features of every image. The clustering is left out here too."""
    encode, sample = load_encoder("vgg-16", "image"), dataset[:SAMPLE]["image"]
    return seconds(lambda: encode(sample)) * len(dataset) / SAMPLE


@torch.inference_mode()
def verify_generator(name: str, prompts: list[str]) -> float:
    """One prompt at a time, with 100 new tokens each."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(name),
        AutoModelForCausalLM.from_pretrained(name),
    )
    settings = {
        "min_new_tokens": 100,
        "max_new_tokens": 100,
        "pad_token_id": tokenizer.eos_token_id,
    }
    batches = [tokenizer(prompt, return_tensors="pt") for prompt in prompts[:3]]
    return seconds(lambda: [model.generate(**b, **settings) for b in batches]) * len(prompts) / 3
