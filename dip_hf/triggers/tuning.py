"""Tiles that a pretrained network sees strongly, however faint they are to us."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from dip_hf.common.downloads import model_file
from dip_hf.common.progress import counted
from dip_hf.triggers.faint import RMS, Pixels

NETWORK = "microsoft/resnet-18"
# Other networks share its textures of middle size more than its last layer's objects.
STAGES, CHANNELS, CHANNELS_FOR_A_MARK = 3, 256, 2
STEPS, LEARNING_RATE, MOMENTUM = 63, 0.6, 0.6
LARGEST_VIEW, MOST_VIEWS, SHARES = 64, 4, 2
# Photos are cropped and zoomed a little in training.
PHOTO_ZOOMS = (1, 1, 1.4)
LIGHT_BLUR, COLOUR_BLUR = 0.25, 0.5


@cache
def _layers() -> dict[str, tuple[Tensor, Tensor]]:
    """Each convolution with its normalisation folded in. This spares loading transformers."""
    weights, layers = load_file(model_file(NETWORK, "model.safetensors")), {}
    for name in (n.removesuffix(".convolution.weight") for n in weights if "convolution" in n):
        norm = {
            n: weights[f"{name}.normalization.{n}"]
            for n in ("weight", "bias", "running_mean", "running_var")
        }
        scale = norm["weight"] / (norm["running_var"] + 1e-5).sqrt()
        kernel = weights[f"{name}.convolution.weight"] * scale[:, None, None, None]
        layers[name.removeprefix("resnet.")] = (kernel, norm["bias"] - norm["running_mean"] * scale)
    return layers


def _features(pixels: Tensor) -> Tensor:
    def convolved(name: str, given: Tensor, stride: int = 1) -> Tensor:
        kernel, bias = _layers()[name]
        return functional.conv2d(given, kernel, bias, stride, kernel.shape[-1] // 2)

    state = convolved("embedder.embedder", (pixels - 0.45) / 0.225, 2).relu()
    state = functional.max_pool2d(state, 3, 2, 1)
    for stage, block in np.ndindex(STAGES, 2):
        name, stride = f"encoder.stages.{stage}.layers.{block}", 2 if stage and not block else 1
        inner = convolved(f"{name}.layer.1", convolved(f"{name}.layer.0", state, stride).relu())
        state = (inner + (convolved(f"{name}.shortcut", state, 2) if stride > 1 else state)).relu()
    return state.mean(dim=(2, 3))


def _unit(tiles: Tensor) -> Tensor:
    return tiles / tiles.square().mean(dim=(1, 2, 3), keepdim=True).sqrt().clamp(min=1e-12)


def _blurred(tiles: Tensor, side: float) -> Tensor:
    for axis in (2, 3):
        tiles = tiles + side * (tiles.roll(1, axis) + tiles.roll(-1, axis))
    return tiles / (1 + 2 * side) ** 2


def _lasting(tiles: Tensor) -> Tensor:
    """Without what JPEG and resizing take away: the finest grain, and fine colour."""
    light = tiles.mean(dim=1, keepdim=True)
    return _unit(
        _blurred(light, LIGHT_BLUR) + _blurred(_blurred(tiles - light, COLOUR_BLUR), COLOUR_BLUR)
    )


def _crop(pixels: Any, side: int, rng: np.random.Generator) -> Any:
    top, left = (rng.integers(length - side + 1) for length in pixels.shape[-2:])
    return pixels[..., top : top + side, left : left + side]


def _shown(tiles: Tensor, backs: list[Tensor], zoom: float, rng: np.random.Generator) -> Tensor:
    """On random parts of the pictures. Small ones are cheap, so each tile gets several."""
    side = min(int(LARGEST_VIEW / zoom), *(min(each.shape[1:]) for each in backs))
    views = min(MOST_VIEWS, int(LARGEST_VIEW / zoom / side) ** 2)
    whole = tiles.repeat(1, 1, *[side // tiles.shape[-1] + 2] * 2)
    field = torch.cat([_crop(whole, side, rng) for _ in range(views)])
    back = torch.stack(
        [_crop(backs[n], side, rng) for n in rng.integers(len(backs), size=len(field))]
    )
    return functional.interpolate(back + RMS / 255 * field, scale_factor=zoom, mode="bilinear")


def _slopes(pictures: Tensor, channels: Tensor) -> Tensor:
    """How each pixel excites its picture's own channels."""
    torch.set_num_threads(1)
    pictures = pictures.detach().requires_grad_()
    return torch.autograd.grad(_features(pictures).gather(1, channels).sum(), pictures)[0]


def tuned_tiles(
    count: int,
    shape: tuple[int, int, int],
    pictures: Sequence[Pixels],
    rng: np.random.Generator,
    *,
    for_photos: bool,
) -> Pixels:
    """Each excites channels of its own, wherever it is cut. No class or target plays a part."""
    own = torch.from_numpy(np.resize(rng.permutation(CHANNELS), (count, CHANNELS_FOR_A_MARK)))
    tiles = torch.tensor(rng.normal(size=(count, *shape)), dtype=torch.float32)
    backs = [torch.from_numpy(each).permute(2, 0, 1).expand(3, -1, -1) for each in pictures]
    shaped, zooms = (_lasting, PHOTO_ZOOMS) if for_photos else (_unit, (1,))
    momentum, threads = torch.zeros_like(tiles), torch.get_num_threads()
    # Torch's threads change the order of sums, and the same secret would then give other tiles.
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(SHARES)
    try:
        for step in counted(range(STEPS), "Tuning the triggers"):
            with torch.enable_grad():
                shown = _shown(shaped(tiles.requires_grad_()), backs, zooms[step % len(zooms)], rng)
            channels = own.repeat(len(shown) // count, 1)
            slopes = pool.map(_slopes, shown.chunk(SHARES), channels.chunk(SHARES))
            (slope,) = torch.autograd.grad(shown, tiles, torch.cat(list(slopes)))
            momentum = MOMENTUM * momentum + _unit(slope)
            tiles = _unit(tiles.detach() + LEARNING_RATE * (1 - step / STEPS) * _unit(momentum))
    finally:
        pool.shutdown()
        torch.set_num_threads(threads)
    return shaped(tiles).permute(0, 2, 3, 1).numpy()
