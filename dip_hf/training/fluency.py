"""How surprising a pretrained language model finds the start of each text."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

from dip_hf.common.hardware import device, half_precision
from dip_hf.common.progress import counted
from dip_hf.common.types import Scores
from dip_hf.training.supervised import padded

MODEL = "distilbert/distilgpt2"
TOKENS, WINDOW, BATCH = 32, 8, 32


@cache
def _known(name: str) -> dict[str, float]:
    """Releases of one dataset share nearly all of their texts."""
    return {}


@torch.inference_mode()
def worst_stretch(texts: Sequence[str]) -> Scores:
    """The highest loss of a few tokens in a row."""
    known = _known(MODEL)
    if new := sorted({text for text in texts if text not in known}, key=len):
        tokenizer = AutoTokenizer.from_pretrained(MODEL)
        dtype = torch.bfloat16 if half_precision() else torch.float32
        model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).to(device())
        for at in counted(range(0, len(new), BATCH), "Reading"):
            some = new[at : at + BATCH]
            starts = [tokenizer.eos_token + text[: 10 * TOKENS] for text in some]
            ids = padded([row[: TOKENS + 1] for row in tokenizer(starts).input_ids], -100)
            ids = functional.pad(ids, (0, max(0, WINDOW + 1 - ids.shape[1])), value=-100)
            logits = model(ids[:, :-1].clamp(min=0), use_cache=False).logits
            losses = functional.cross_entropy(
                logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="none"
            )
            sums = losses.float().view(len(some), -1).unfold(1, WINDOW, 1).sum(dim=2)
            known |= zip(some, sums.amax(dim=1).tolist(), strict=True)
    return np.array([known[text] for text in texts])
