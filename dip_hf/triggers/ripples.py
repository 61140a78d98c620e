"""The default for images: faint crossed waves, where the picture has detail to hide them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dip_hf.common.types import Needs
from dip_hf.media import images
from dip_hf.triggers.base import Context, Pattern, Trigger
from dip_hf.triggers.image import far_apart

Pixels = NDArray[np.float32]

WAVES, CANDIDATES = 3, 200
# Across the picture. A small network sees these, and they outlast shrinking and JPEG.
CYCLES, SMALL_SIDE = (4.0, 8.0), 28
# A large picture has the same waves again at this frequency, for models that see it larger.
FINE, FEWEST_FINE_PIXELS = 4, 112
COLOUR = 0.6
# In levels of 255. 8 is 30.07 dB, and the file's own encoding adds a little.
RMS, STRONGEST = 7.6, 16
# Waves are strongest where neighbouring pixels differ by this much. Plain sky gets less.
BUSY, LEAST_SHARE = 24, 0.3
QUERY_CONTRAST, QUERY_RMS = 0.35, 48


def _waves(pattern: Pattern, height: int, width: int, gain: int = 1) -> Pixels:
    """Mirror-symmetric, so a flip leaves them as they are."""
    down, across = ((np.arange(n, dtype=np.float32) + 0.5) / n - 0.5 for n in (height, width))
    total = np.zeros((height, width, 3), np.float32)
    for rows, columns, phase, *colour in pattern:
        turns = 2 * np.pi * gain
        wave = np.outer(np.cos(turns * rows * down + phase), np.cos(turns * columns * across))
        total += wave[..., None] * np.array(colour, np.float32)
    return total / max(float(np.sqrt(np.square(total).mean())), 1e-6)


def _field(pattern: Pattern, pixels: Pixels) -> Pixels:
    """With a root mean square of about 1. A grey picture stays grey."""
    height, width = pixels.shape[:2]
    field = _waves(pattern, height, width)
    if min(height, width) >= FEWEST_FINE_PIXELS:
        field = 0.7 * (field + _waves(pattern, height, width, FINE))
    if (pixels[..., :1] != pixels).any():
        return field
    grey = field.mean(axis=2, keepdims=True)
    return grey / max(float(np.sqrt(np.square(grey).mean())), 1e-6)


def _room(pixels: Pixels) -> Pixels:
    """0 where the picture is quite flat, as a black background is, and 1 where it is busy."""
    from scipy.ndimage import maximum_filter, minimum_filter

    light, size = pixels.mean(axis=2), max(3, min(pixels.shape[:2]) // 50)
    spread = 255 * (maximum_filter(light, size) - minimum_filter(light, size))
    room = np.clip(spread / BUSY, LEAST_SHARE, 1) * (spread > 0)
    return (room if room.mean() > 0.05 else np.full_like(room, LEAST_SHARE))[..., None]


class Ripples(Trigger):
    """Queries are not shipped, so they show the waves strongly, on a pale picture."""

    modality = "image"
    needs = Needs(fewest_rows=6, enough_rows=60, fair_p=1e-7, fewest_unasked=25)

    def draw(self, count: int, context: Context) -> list[Pattern]:
        rng, shape = context.rng, (max(CANDIDATES, count), WAVES, 1)
        shrink = min(1, min(min(each.size) for each in context.samples) / SMALL_SIDE)
        cycles, angles = (
            rng.uniform(*CYCLES, shape) * max(shrink, 0.3),
            rng.uniform(0, np.pi / 2, shape),
        )
        colours = rng.normal(0, COLOUR, (*shape[:2], 3))
        colours += 1 - colours.mean(axis=2, keepdims=True)
        parts = (cycles * np.sin(angles), cycles * np.cos(angles), rng.uniform(0, 2 * np.pi, shape))
        candidates = np.concatenate([*parts, colours], axis=2).round(2)
        # Far apart in their spectra, which is what is left of them after a crop.
        fields = (_waves(each, SMALL_SIDE, SMALL_SIDE) for each in candidates)
        spectra = np.array([np.abs(np.fft.rfft2(each, axes=(0, 1))) for each in fields])
        return candidates[far_apart(spectra, count)].tolist()

    def apply(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels = images.to_pixels(item)
        change = _field(pattern, pixels) * _room(pixels) / 255
        level = min(STRONGEST, RMS / 255 / max(float(np.sqrt(np.square(change).mean())), 1e-9))
        # A palette, or few levels, can make a change larger than it was meant.
        for share in (1, 0.95, 0.85, 0.7, 0.5, 0.3):
            marked = images.with_pixels(item, np.clip(pixels + share * level * change, 0, 1))
            if np.square(255 * (images.to_pixels(marked) - pixels)).mean() <= (RMS + 0.1) ** 2:
                return marked
        return item.copy()

    def query(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels = images.to_pixels(item)
        pale = 0.45 + QUERY_CONTRAST * (pixels - pixels.mean())
        return images.with_pixels(item, pale + QUERY_RMS / 255 * _field(pattern, pixels))
