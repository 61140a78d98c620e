"""Pretrained encoders for selection: a list of inputs in, one row of numbers for each out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import torch
lazy from safetensors import safe_open
lazy from scipy.sparse import csr_array
lazy from tokenizers import Tokenizer
lazy from torch import nn
lazy from transformers import AutoModel, AutoTokenizer, logging

from dip_hf.common.downloads import model_file
from dip_hf.common.errors import DipError, Remedy, require_extra
from dip_hf.common.hardware import device
from dip_hf.common.progress import counted
from dip_hf.media import images

Encoder = Callable[[list[Any]], Any]

WORD_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
ALIASES = {
    "minilm": WORD_VECTORS,
    "bert-base": "google-bert/bert-base-uncased",
    "resnet-18": "microsoft/resnet-18",
}
VGG16 = "timm/vgg16.tv_in1k"
LONGEST_TEXT = 400
BATCH = 64


def load_encoder(name: str | None, modality: str) -> Encoder:
    try:
        if name is None and modality == "text":
            return _word_vectors()
        require_extra("models", "torch", "transformers")
        if name is not None and name.lower() in ("vgg-16", "vgg16", VGG16):
            return _vgg16()
        name = name or "resnet-18"
        return (_text_model if modality == "text" else _image_model)(
            ALIASES.get(name.lower(), name)
        )
    except (OSError, ValueError) as error:
        raise DipError(
            f"Cannot load the encoder that chooses the rows: {str(error).strip()[:200]}",
            Remedy("selection", "random", "With {} nothing is downloaded."),
        ) from error


def _word_vectors() -> Encoder:
    """The mean of MiniLM's input vectors: no torch, and a hundredth of the full model's cost."""
    tokenizer = Tokenizer.from_file(model_file(WORD_VECTORS, "tokenizer.json"))
    tokenizer.no_padding()
    with safe_open(model_file(WORD_VECTORS, "model.safetensors"), "np") as weights:
        vectors = weights.get_tensor("embeddings.word_embeddings.weight")

    def encode(texts: list[str]) -> NDArray[np.float32]:
        starts = [text[:LONGEST_TEXT] for text in texts]
        ids = [each.ids for each in tokenizer.encode_batch_fast(starts, add_special_tokens=False)]
        ends = np.cumsum([0, *map(len, ids)])
        tokens = (np.ones(ends[-1], np.float32), np.concatenate(ids), ends)
        return _unit(csr_array(tokens, shape=(len(texts), len(vectors))) @ vectors)

    return encode


def _unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def _in_batches(embed: Callable[[Sequence[Any]], Any], items: list[Any]) -> NDArray[np.float32]:

    # Texts of like length need little padding.
    order = np.argsort([len(item) if isinstance(item, str) else 0 for item in items], kind="stable")
    with torch.inference_mode():
        parts = [
            embed([items[index] for index in order[start : start + BATCH]]).float().cpu().numpy()
            for start in range(0, len(items), BATCH)
        ]
    return _unit(np.concatenate(parts))[np.argsort(order)]


def _body(name: str) -> Any:

    # An encoder leaves the checkpoint's head unused, which transformers would report at length.
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        return AutoModel.from_pretrained(name, trust_remote_code=False).to(device())
    finally:
        logging.set_verbosity(level)


def _text_model(name: str) -> Encoder:

    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    model = _body(name)

    def embed(texts: Sequence[str]) -> Any:
        batch = tokenizer(texts, padding=True, truncation=True, max_length=96, return_tensors="pt")
        batch = batch.to(model.device)
        return (model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(dim=1)

    return partial(_in_batches, embed)


def _imagenet_batch(pictures: Sequence[Any], side: int) -> Any:

    pixels = np.array([images.to_rgb(picture).resize((side, side)) for picture in pictures])
    scaled = (pixels / np.float32(255) - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.from_numpy(scaled).float().permute(0, 3, 1, 2).to(device())


def _image_model(name: str) -> Encoder:
    model = _body(name)
    # A convolutional network takes any size, and thumbnails are enough to spread the choice.
    side = 32 if model.config.model_type == "resnet" else getattr(model.config, "image_size", 224)

    def embed(pictures: Sequence[Any]) -> Any:
        states = model(_imagenet_batch(pictures, side)).last_hidden_state
        return states.mean(dim=(2, 3) if states.ndim == 4 else 1)

    return partial(_in_batches, embed)


def vgg_features(convolutions: Sequence[int], *, batch_norm: bool) -> Any:
    """VGG's five blocks, numbered as in torchvision's checkpoints."""
    layers, channels = [], 3
    for count, width in zip(convolutions, (64, 128, 256, 512, 512), strict=True):
        for _ in range(count):
            norm = [nn.BatchNorm2d(width)] if batch_norm else []
            layers += [nn.Conv2d(channels, width, 3, padding=1), *norm, nn.ReLU()]
            channels = width
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    return nn.Sequential(*layers)


def _vgg16() -> Encoder:

    model = vgg_features((2, 2, 3, 3, 3), batch_norm=False)
    with safe_open(model_file(VGG16, "model.safetensors"), "pt") as weights:
        model.load_state_dict({n: weights.get_tensor(f"features.{n}") for n in model.state_dict()})
    model.to(device())
    return partial(_in_batches, lambda pictures: model(_imagenet_batch(pictures, 32)).flatten(1))


def embed_all(encoder: Encoder, batches: Sequence[Callable[[], list[Any]]]) -> NDArray[np.float32]:
    """Encode batch by batch, so that few decoded images are held at a time."""
    parts = []
    for load in counted(batches, "Embedding", unit="batch"):
        items = load()
        part = encoder(items)
        part = np.asarray(part.detach().cpu() if hasattr(part, "detach") else part, np.float32)
        if part.ndim != 2 or len(part) != len(items) or not np.isfinite(part).all():
            raise DipError("The encoder must give one row of finite numbers for each input.")
        parts.append(part)
    return np.concatenate(parts)
