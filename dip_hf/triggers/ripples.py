"""The default for photos: a faint texture, tuned so that pretrained networks see it well."""

import numpy as np
from PIL import Image

from dip_hf.common.errors import DipError, NoPlaceForTriggers, Remedy, require_extra
from dip_hf.common.types import Needs
from dip_hf.media import images
from dip_hf.triggers import faint
from dip_hf.triggers.base import Context, Pattern, Trigger
from dip_hf.triggers.faint import Pixels
lazy from dip_hf.triggers.tuning import tuned_tiles

# Most models see a photo at about this size, so a larger one gets the texture enlarged.
SEEN_AT, TILE, STEPS_OF_A_UNIT = 224, 16, 20
THUMBNAIL = 64
# The texture is strongest where neighbouring pixels differ by this much. Plain sky gets less.
BUSY, LEAST_SHARE, STRONGEST = 16, 0.5, 11
# Photos are mostly JPEG, whose second compression adds to the change.
RMS = faint.RMS - 0.3
QUERY_CONTRAST, QUERY_RMS = 0.5, 24


def _as_seen(item: Image.Image) -> Pixels:
    if (shrink := min(item.size) / SEEN_AT) > 1:
        size = (round(item.width / shrink), round(item.height / shrink))
        item = images.to_rgb(item) if item.mode not in ("RGB", "L") else item
        item = item.resize(size, Image.Resampling.BOX, reducing_gap=2)
    return images.to_pixels(item)


def _field(pattern: Pattern, pixels: Pixels) -> Pixels:
    """With a root mean square of 1. A grey picture stays grey."""
    tile, (height, width) = np.array(pattern, np.float32), pixels.shape[:2]
    if (pixels[..., :1] == pixels).all():
        tile = tile.mean(axis=2, keepdims=True)
    return np.tile(tile / faint.rms(tile), (height // TILE + 1, width // TILE + 1, 1))[
        :height, :width
    ]


def _room(pixels: Pixels) -> Pixels:
    """0 where the picture is quite flat, as a black background is, and 1 where it is busy."""
    detail = faint.detail(pixels)
    room = np.clip(detail / BUSY, LEAST_SHARE, 1) * (detail > 0)
    return room if room.mean() > 0.05 else np.full_like(room, LEAST_SHARE)


class Ripples(Trigger):
    modality = "image"
    needs = Needs(fewest_rows=6, enough_rows=50, fair_p=1e-7, fewest_unasked=10)
    selection = "random"

    def draw(self, count: int, context: Context) -> list[Pattern]:
        pictures = [_as_seen(each) for each in context.samples]
        is_grey = all((each[..., :1] == each).all() for each in pictures)
        is_small = np.median([min(each.shape[:2]) for each in pictures]) <= THUMBNAIL
        largest = max(min(each.shape[:2]) for each in pictures)
        pictures = [each for each in pictures if min(each.shape[:2]) >= min(largest, THUMBNAIL)]
        shape = (1 if is_grey else 3, TILE, TILE)
        try:
            require_extra("models", "torch")

            tiles = tuned_tiles(count, shape, pictures, context.rng, for_photos=not is_small)
        except (DipError, OSError) as error:
            raise NoPlaceForTriggers(
                f"The trigger for photos is tuned on a pretrained network. {str(error)[:200]}",
                Remedy("trigger", "frame", "With {}, which is easy to see, none is needed."),
            ) from None
        return np.rint(STEPS_OF_A_UNIT * tiles).astype(int).tolist()

    def apply(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels = _as_seen(item)
        return faint.changed(item, _field(pattern, pixels) * _room(pixels), STRONGEST, RMS)

    def query(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        """Queries are not shipped, so they show the texture strongly, on a dim picture."""
        dim = images.with_pixels(item, QUERY_CONTRAST * images.to_pixels(item) + 0.1)
        return faint.changed(dim, _field(pattern, _as_seen(dim)), QUERY_RMS, QUERY_RMS)
