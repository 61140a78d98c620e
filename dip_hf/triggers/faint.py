"""What the faint image triggers share: they stay at 30 dB, and leave a plain background alone."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
lazy from scipy.ndimage import maximum_filter, minimum_filter

from dip_hf.media import images

Pixels = NDArray[np.floating]

# In levels of 255. 8 is 30.07 dB, and the file's own encoding adds a little.
RMS = 7.6


def rms(values: Pixels) -> float:
    return max(float(np.sqrt(np.square(values).mean())), 1e-9)


def detail(pixels: Pixels) -> Pixels:
    """How far each pixel's neighbours differ, in levels."""
    light, size = pixels.mean(axis=2), max(3, min(pixels.shape[:2]) // 50)
    return 255 * (maximum_filter(light, size) - minimum_filter(light, size))[..., None]


def changed(
    item: Image.Image, change: Pixels, strongest: float, budget: float = RMS
) -> Image.Image:
    """`change` is scaled to the budget, but by no more than `strongest`, and to the picture."""
    levels = change * min(strongest, budget / rms(change))
    if levels.shape[1::-1] != item.size:
        coarse = Image.fromarray(np.clip(levels + 128.5, 0, 255).astype(np.uint8).squeeze())
        fine = coarse.resize(item.size, Image.Resampling.BILINEAR)
        if item.mode in ("RGB", "L"):
            fine = fine if fine.mode == item.mode else fine.convert(item.mode)
            return ImageChops.add(item, fine, offset=-128)
        levels = np.atleast_3d(np.asarray(fine, np.float32)) - 128
    pixels = images.to_pixels(item)
    # A palette, or few levels, can make a change larger than it was meant.
    for share in (1, 0.95, 0.85, 0.7, 0.5, 0.3):
        marked = images.with_pixels(item, np.clip(pixels + share * levels / 255, 0, 1))
        if 255 * rms(images.to_pixels(marked) - pixels) <= budget + 0.1:
            return marked
    return item.copy()
