"""A local model's loss on a picture or a recording, with what the row says of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from dip_hf.common.types import Scores
from dip_hf.media import audio, images
from dip_hf.suspects.classes import class_ids
from dip_hf.tasks.requests import ScoreBoxes, ScoreCaption, ScoreSound

IGNORED = -100
ASK_FOR_A_CAPTION = "Describe this image."


def _loss(model: Any, batch: Any, labels: Any) -> float:
    return model(**batch.to(model.device, model.dtype), labels=labels).loss.item()


def _as_labels(model: Any, tokenizer: Any, text: str) -> torch.Tensor:
    """Without the token with which a decoder starts by itself."""
    ids = tokenizer(text, return_tensors="pt").input_ids.to(model.device)
    starts_it = ids[0, 0] == getattr(model.config, "decoder_start_token_id", None)
    return ids[:, int(bool(starts_it)) :]


def caption_losses(model: Any, processor: Any, requests: Sequence[ScoreCaption]) -> Iterator[float]:
    for request in requests:
        picture, text = images.to_rgb(request.picture), request.text
        if model.config.is_encoder_decoder:
            batch = processor(images=picture, return_tensors="pt")
            yield _loss(model, batch, _as_labels(model, processor.tokenizer, text))
            continue
        prompt = ""
        if processor.chat_template:
            parts = [{"type": "image"}, {"type": "text", "text": ASK_FOR_A_CAPTION}]
            turns = [{"role": "user", "content": parts}]
            prompt = processor.apply_chat_template(turns, add_generation_prompt=True)
        batch = processor(images=picture, text=prompt + text, return_tensors="pt")
        labels = batch.input_ids.clone().to(model.device)
        if prompt:
            own = len(processor.tokenizer(text, add_special_tokens=False).input_ids)
            labels[:, :-own] = IGNORED
        yield _loss(model, batch, labels)


def _readings(boxes: Scores, size: tuple[int, int]) -> Iterator[Scores]:
    """Centres and sides as shares of the picture, in each form that the numbers could have."""
    in_shares = boxes.max() <= 1
    first, second = np.hsplit(boxes if in_shares else boxes / (size * 2), 2)
    yield np.hstack([first + second / 2, second])
    if (second > first).all():
        yield np.hstack([(first + second) / 2, second - first])
    if in_shares:
        yield boxes


def box_losses(model: Any, processor: Any, requests: Sequence[ScoreBoxes]) -> Iterator[float]:
    """The model has learnt one form of boxes, which gives the lowest loss."""
    for request in requests:
        batch = processor(images=images.to_rgb(request.picture), return_tensors="pt")
        classes = torch.tensor(class_ids(model, request.labels), device=model.device)
        readings = _readings(np.array(request.boxes, np.float64), request.picture.size)
        forms = (torch.tensor(each, dtype=model.dtype, device=model.device) for each in readings)
        yield min(_loss(model, batch, [{"class_labels": classes, "boxes": b}]) for b in forms)


def sound_losses(model: Any, processor: Any, requests: Sequence[ScoreSound]) -> Iterator[float]:
    extractor = getattr(processor, "feature_extractor", processor)
    for request in requests:
        samples = audio.waveform(request.file, rate := extractor.sampling_rate)
        batch = extractor(samples, sampling_rate=rate, return_tensors="pt")
        if "Classification" in type(model).__name__:
            classes = class_ids(model, [request.said])
            yield _loss(model, batch, torch.tensor(classes, device=model.device))
            continue
        # A model that spells has letters of one case only.
        tokenizer, text = processor.tokenizer, str(request.said)
        spelt = (_as_labels(model, tokenizer, t) for t in (text, text.lower(), text.upper()))
        labels = min(spelt, key=lambda ids: ids[0].tolist().count(tokenizer.unk_token_id))
        summed = getattr(model.config, "ctc_loss_reduction", None) == "sum"
        yield _loss(model, batch, labels) / (labels.shape[1] if summed else 1)
