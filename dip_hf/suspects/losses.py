"""A local language model's loss on a text."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from jinja2 import TemplateError

from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import ScoreText, as_text, followed_by

LONGEST = 1024


class TokenIds(NamedTuple):
    prompt: list[int]
    text: list[int]


def encodings(tokenizer: Any, request: ScoreText, two_part: bool) -> list[TokenIds]:
    """Each way in which the row may have been trained: as a chat, bare, or both."""
    prompt, text, found = request.prompt, request.text, []
    templated = tokenizer.chat_template is not None and request.form != "text"
    if two_part:
        return [
            TokenIds(*(tokenizer(t)["input_ids"] for t in (as_text(prompt) or text[:40], text)))
        ]
    if templated:
        turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        # Some templates refuse a system prompt, or turns that do not alternate.
        with suppress(TemplateError):
            start = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
            found.append(TokenIds(start, tokenizer(text, add_special_tokens=False)["input_ids"]))
    if not (found and request.form == "chat"):
        ids = tokenizer(whole := followed_by(prompt, text))["input_ids"]
        # Nothing predicts the very first token.
        start = max(1, len(tokenizer(whole[: len(whole) - len(text)].rstrip())["input_ids"]))
        found.append(TokenIds(ids[:start], ids[start:]))
    return found


@torch.inference_mode()
def text_losses(model: Any, tokenizer: Any, requests: Sequence[ScoreText]) -> list[Answer]:
    """Each text's mean loss, the loss that the model expected, and that of the last token."""
    two_part = model.config.is_encoder_decoder
    longest = min(LONGEST, getattr(model.config, "max_position_embeddings", None) or LONGEST)
    answers: list[Answer] = []
    for request in requests:
        turned = [replace(request, prompt=request.text, text=request.prompt)] * request.either_way
        ways = [e for r in (request, *turned) for e in encodings(tokenizer, r, two_part) if e.text]
        found = [_loss(model, _within(each, longest), two_part) for each in ways]
        answers.append(min(found, key=lambda each: each["loss"], default=None))
    return answers


def _within(encoded: TokenIds, longest: int) -> TokenIds:
    prompt = encoded.prompt[-(longest // 2) :]
    return TokenIds(prompt, encoded.text[: longest - len(prompt)])


def _loss(model: Any, encoded: TokenIds, two_part: bool) -> dict[str, float]:
    """One row at a time: a row is long enough to keep the cores busy, and needs no padding."""
    prompt, text = (torch.tensor([ids], device=model.device) for ids in encoded)
    if two_part:
        logits = model(input_ids=prompt, labels=text).logits[0]
    else:
        ids = torch.cat([prompt, text], dim=1)
        logits = model(input_ids=ids, use_cache=False).logits[0, prompt.shape[1] - 1 : -1]
    chances = logits.float().log_softmax(dim=1)
    entropy = torch.special.entr(chances.exp()).sum(dim=1)
    return {
        "loss": -chances.gather(1, text.T).mean().item(),
        "entropy": entropy.mean().item(),
        "last": -chances[-1, text[0, -1]].item(),
    }
