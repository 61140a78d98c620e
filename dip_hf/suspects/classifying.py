"""A local classifier's or regressor's answers."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image

from dip_hf.media import images
from dip_hf.suspects.batches import padded
from dip_hf.suspects.heads import longest_input
from dip_hf.tasks.requests import Classify


def _picture_logits(model: Any, processor: Any, pictures: list[Image.Image]) -> Any:
    mode = "L" if getattr(model.config, "num_channels", 3) == 1 else "RGB"
    each = (processor(images.to_rgb(p).convert(mode), return_tensors="pt") for p in pictures)
    pixels = [batch["pixel_values"].to(model.device, model.dtype) for batch in each]
    # Some processors keep a picture's shape.
    parts = [torch.cat(pixels)] if len({p.shape for p in pixels}) == 1 else pixels
    return torch.cat([model(pixel_values=part).logits for part in parts])


def _text_logits(model: Any, tokenizer: Any, items: list[Any]) -> Any:
    texts = [(item,) if isinstance(item, str) else item for item in items]
    rows = [tokenizer(*t, truncation=True, max_length=longest_input(model)) for t in texts]
    # A decoder finds a row's last token by the pad id in its config, and has no batches without.
    filler = getattr(model.config.get_text_config(), "pad_token_id", None)
    if filler is None:
        alone = (next(padded([row], None, "right", model.device))[1] for row in rows)
        return torch.cat([model(**each).logits for each in alone])
    can_pad = tokenizer.padding_side == "right" and "attention_mask" in rows[0]
    found: dict[int, Any] = {}
    for places, batch in padded(rows, filler if can_pad else None, "right", model.device):
        found |= zip(places, model(**batch).logits, strict=True)
    return torch.stack([found[place] for place in range(len(rows))])


def class_scores(model: Any, processor: Any, requests: Sequence[Classify]) -> list[Any]:
    items, classes = [request.input for request in requests], requests[0].classes
    logits_of = _picture_logits if isinstance(items[0], Image.Image) else _text_logits
    logits = logits_of(model, processor, items).float()
    if not classes:
        return logits.tolist()
    if logits.shape[1] == 1:
        return torch.cat([0 * logits, logits], dim=1).softmax(dim=1).tolist()
    scores, labels = logits.softmax(dim=1).tolist(), model.config.id2label or {}
    names = [str(labels.get(index, f"LABEL_{index}")) for index in range(logits.shape[1])]
    # A dataset with bare class ids has no names to match, and its ids are the model's.
    nameless = classes == tuple(map(str, range(len(names))))
    if nameless and set(names) != set(classes):
        return scores
    return [dict(zip(names, row, strict=True)) for row in scores]
