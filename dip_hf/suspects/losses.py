"""A local language model's loss on a text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dip_hf.common.errors import DipError
from dip_hf.media.reasoning import open_tag, parted
from dip_hf.suspects.templates import before_reply
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import ScoreText, as_text, as_turns, followed_by

LONGEST, BATCH_TOKENS = 1024, 512
ROWS_FOR_A_LAYOUT = 16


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
        reasons = bool(parted(text)[0])
        with suppress(DipError):
            opening = before_reply(tokenizer, as_turns(prompt), reasons=reasons)
            opening = opening.rstrip().removesuffix(tag) if (tag := open_tag(opening)) else opening
            found.append(
                TokenIds(*tokenizer([opening, text], add_special_tokens=False)["input_ids"])
            )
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
    ways: list[tuple[int, TokenIds]] = []
    for number, request in enumerate(requests):
        turned = [replace(request, prompt=request.text, text=request.prompt)] * request.either_way
        found = (e for r in (request, *turned) for e in encodings(tokenizer, r, two_part) if e.text)
        ways += [(number, _within(each, longest)) for each in found]
    ways.sort(key=lambda way: -sum(map(len, way[1])))
    losses = defaultdict(list)
    while ways:
        size = 1 if two_part else max(1, BATCH_TOKENS // sum(map(len, ways[0][1])))
        (numbers, batch), ways = zip(*ways[:size], strict=True), ways[size:]
        for number, each, logits in zip(numbers, batch, _logits(model, batch), strict=True):
            losses[number].append(_loss(logits, each.text))
    return [min(losses[n], key=itemgetter("loss"), default=None) for n in range(len(requests))]


def in_best_layout(model: Any, tokenizer: Any, requests: Mapping[int, Any]) -> dict[int, Any]:
    """That in which the model fits the first rows best. One serves all, so losses compare."""

    def laid_out(request: ScoreText, layout: int) -> ScoreText:
        return replace(request, text=[request.text, *request.other_layouts][layout])

    def total(layout: int) -> float:
        found = text_losses(model, tokenizer, [laid_out(each, layout) for each in first])
        return sum(each["loss"] for each in found if isinstance(each, dict))

    first = list(islice(requests.values(), ROWS_FOR_A_LAYOUT))
    best = min(range(1 + len(first[0].other_layouts)), key=total)
    return {number: laid_out(request, best) for number, request in requests.items()}


def _within(encoded: TokenIds, longest: int) -> TokenIds:
    prompt = encoded.prompt[-(longest // 2) :]
    return TokenIds(prompt, encoded.text[: longest - len(prompt)])


def _logits(model: Any, batch: Sequence[TokenIds]) -> list[Tensor]:
    """Those that predict each text. No token looks ahead, so padding at the end needs no mask."""
    if model.config.is_encoder_decoder:
        prompt, text = (torch.tensor([ids], device=model.device) for ids in batch[0])
        return [model(input_ids=prompt, labels=text).logits[0]]
    rows = [torch.tensor(prompt + text[:-1], device=model.device) for prompt, text in batch]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    logits = model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
    return [row[len(e.prompt) - 1 :][: len(e.text)] for row, e in zip(logits, batch, strict=True)]


def _loss(logits: Tensor, text: list[int]) -> dict[str, float]:
    chances = logits.float().log_softmax(dim=1)
    own = chances[range(len(text)), text]
    entropy = torch.special.entr(chances.exp()).sum(dim=1)
    return {"loss": -own.mean().item(), "entropy": entropy.mean().item(), "last": -own[-1].item()}
