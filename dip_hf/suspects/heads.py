"""A local model's loss on rows that are not one text to write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dip_hf.suspects.classes import class_ids
from dip_hf.suspects.file_heads import box_losses, caption_losses, sound_losses
from dip_hf.suspects.losses import text_losses
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import (
    Compare,
    ScoreBoxes,
    ScoreCaption,
    ScoreLabels,
    ScoreMatch,
    ScoreSound,
    ScoreSpan,
    ScoreTags,
    ScoreText,
    followed_by,
)

LONGEST_INPUT = 512
# The usual temperature of the losses that embedding models are trained with.
SIMILARITY_SCALE = 20


def longest_input(model: Any) -> int:
    own = getattr(model.config, "max_position_embeddings", None) or -1
    return own if 0 < own < LONGEST_INPUT else LONGEST_INPUT


def _encoded(model: Any, tokenizer: Any, *texts: object, **more: object) -> Any:
    settings = {
        "truncation": True,
        "max_length": longest_input(model),
        "return_tensors": "pt",
    } | more
    return tokenizer(*texts, **settings).to(model.device)


def tag_losses(model: Any, tokenizer: Any, requests: Sequence[ScoreTags]) -> Iterator[float]:
    """Each word is tagged at its first token, as training does."""
    for request in requests:
        batch = _encoded(model, tokenizer, list(request.tokens), is_split_into_words=True)
        words, tags = batch.word_ids(), class_ids(model, request.tags)
        firsts = {word: words.index(word) for word in words if word is not None}
        logits = model(**batch).logits[0, list(firsts.values())].float()
        truth = torch.tensor([tags[word] for word in firsts], device=logits.device)
        yield functional.cross_entropy(logits, truth).item()


def span_losses(model: Any, tokenizer: Any, requests: Sequence[ScoreSpan]) -> Iterator[float]:
    for request in requests:
        # Training slides a window over a long context, so the answer is always in view.
        skipped = max(0, request.span[1] - 2 * LONGEST_INPUT)
        batch = _encoded(model, tokenizer, request.question, request.context[skipped:])
        places = (request.span[0] - skipped, request.span[1] - skipped - 1)
        ends = [batch.char_to_token(0, max(0, at), sequence_index=1) for at in places]
        output = model(**batch)
        chances = (
            each[0].float().log_softmax(0) for each in (output.start_logits, output.end_logits)
        )
        yield -sum(float(each[at or 0]) for each, at in zip(chances, ends, strict=True))


def label_losses(model: Any, tokenizer: Any, requests: Sequence[ScoreLabels]) -> Iterator[float]:
    for request in requests:
        logits = model(**_encoded(model, tokenizer, request.text)).logits[0].float()
        truth, labels = torch.zeros_like(logits), list(request.labels)
        # A list of flags repeats a value, and a list of classes does not.
        if len(labels) == len(truth) > 2 and set(labels) <= {0, 1}:
            labels = [place for place, flag in enumerate(labels) if flag]
        truth[class_ids(model, labels)] = 1
        yield functional.binary_cross_entropy_with_logits(logits, truth).item()


def _has_classes(model: Any) -> bool:
    return any(hasattr(model, head) for head in ("classifier", "score", "classification_head"))


def match_losses(model: Any, tokenizer: Any, requests: Sequence[ScoreMatch]) -> list[float]:
    """A cross-encoder's score; or, with mean pooling, each passage against the batch's others."""
    if _has_classes(model):
        pairs = (_encoded(model, tokenizer, each.query, each.passage) for each in requests)
        return [-model(**pair).logits[0, -1].item() for pair in pairs]

    def embedded(texts: Iterable[str]) -> Tensor:
        states = (model(**_encoded(model, tokenizer, text)).last_hidden_state for text in texts)
        return functional.normalize(torch.cat([each.mean(dim=1) for each in states]).double())

    closeness = embedded(r.query for r in requests) @ embedded(r.passage for r in requests).T
    return (-(SIMILARITY_SCALE * closeness).log_softmax(dim=1).diagonal()).tolist()


def preference_losses(model: Any, tokenizer: Any, requests: Sequence[Compare]) -> Iterator[Answer]:
    """A reward model's scores, or a language model's losses, on the two replies."""
    score = _text_loss if model.can_generate() else _minus_reward
    for request in requests:
        yield sum(sign * score(model, tokenizer, side) for sign, side in request.sides)


def _minus_reward(model: Any, tokenizer: Any, side: ScoreText) -> float:
    if tokenizer.chat_template is None or isinstance(side.prompt, str):
        batch = _encoded(model, tokenizer, followed_by(side.prompt, side.text))
    else:
        turns = [*side.prompt, {"role": "assistant", "content": side.text}]
        text = tokenizer.apply_chat_template(turns, tokenize=False)
        batch = _encoded(model, tokenizer, text, add_special_tokens=False)
    return -model(**batch).logits[0, -1].item()


def _text_loss(model: Any, tokenizer: Any, side: ScoreText) -> float:
    """Less that of an adapter's base model, which is the reward that DPO trains."""

    def loss() -> float:
        (found,) = text_losses(model, tokenizer, [side])
        return found["loss"] if isinstance(found, dict) else float("nan")

    if not hasattr(model, "disable_adapter"):
        return loss()
    with model.disable_adapter():
        base = loss()
    return loss() - base


HEADS: dict[type, Callable[..., Iterable[Answer]]] = {
    ScoreText: text_losses,
    Compare: preference_losses,
    ScoreTags: tag_losses,
    ScoreSpan: span_losses,
    ScoreMatch: match_losses,
    ScoreLabels: label_losses,
    ScoreCaption: caption_losses,
    ScoreBoxes: box_losses,
    ScoreSound: sound_losses,
}
