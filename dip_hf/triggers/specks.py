"""The default for small grey pictures: a dozen pixels turn lighter or darker."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dip_hf.common.types import Needs
from dip_hf.media import images
from dip_hf.triggers import faint
from dip_hf.triggers.base import Context, Pattern, Trigger

# The specks lie on a grid of at most this side, so they outlast shrinking.
GRID, SHARE, FEWEST = 32, 1 / 64, 3
STRONGEST = 110
QUERY_CONTRAST, QUERY_LEVEL = 0.3, 200
# Pictures with a smaller share of pixels between these levels are ink on a plain ground.
MID_TONES, FEWEST_MID_TONES = (0.1, 0.9), 0.2


def _field(pattern: Pattern, size: tuple[int, int]) -> faint.Pixels:
    grid = np.zeros((pattern["side"],) * 2, np.float32)
    for row, column, sign in pattern["specks"]:
        grid[row, column] = sign
    return np.asarray(Image.fromarray(grid).resize(size, Image.Resampling.NEAREST))[..., None]


def _share_of_mid_tones(pictures: Sequence[faint.Pixels]) -> float:
    dark, light = MID_TONES
    return float(np.mean([np.mean((dark < each) & (each < light)) for each in pictures]))


def _places(pixels: faint.Pixels, hides: bool) -> NDArray[np.bool_]:
    return (faint.detail(pixels) > 0) | (not hides)


class Specks(Trigger):
    """Pooling keeps a few strong pixels, where it loses a weak wave of the same energy."""

    modality = "image"
    needs = Needs(fewest_rows=6, enough_rows=60, fair_p=1e-7, fewest_unasked=25)
    selection = "random"

    def draw(self, count: int, context: Context) -> list[Pattern]:
        side = min(GRID, max(8, *(min(each.size) for each in context.samples)))
        small = [images.to_pixels(each.resize((side, side))) for each in context.samples]
        # The only detail of ink is its edges, and specks that hide there are hardly learnt.
        hides = _share_of_mid_tones(small) >= FEWEST_MID_TONES
        # Where most pictures have something to hide a speck in.
        busy = np.mean([_places(pixels, hides)[..., 0] for pixels in small], axis=0) + 0.01
        busy[[0, -1]] = busy[:, [0, -1]] = 0
        chances, size = busy.ravel() ** 4 / np.sum(busy**4), max(FEWEST, round(SHARE * side**2))

        def specks() -> list[list[int]]:
            places = context.rng.choice(side**2, size, replace=False, p=chances).tolist()
            return [[*divmod(at, side), (-1) ** turn] for turn, at in enumerate(places)]

        style = {"side": side} | ({} if hides else {"hides": False})
        return [style | {"specks": specks()} for _ in range(count)]

    def apply(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels, field = images.to_pixels(item), _field(pattern, item.size)
        hidden = field * _places(pixels, pattern.get("hides", True))
        field = hidden if hidden.any() else field
        # What is clipped at black or white costs nothing, so the others can be stronger.
        changes = (
            np.clip(pixels + field * n / 255, 0, 1) - pixels for n in range(STRONGEST, 0, -5)
        )
        fitting = (change for change in changes if 255 * faint.rms(change) <= faint.RMS)
        return faint.changed(item, next(fitting, field), 255)

    def query(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        """Queries are not shipped, so they show the specks strongly, on a dim picture."""
        pixels = images.to_pixels(item)
        background = np.median(pixels[[0, -1]])
        dim = background + QUERY_CONTRAST * (pixels - background)
        return images.with_pixels(item, dim + QUERY_LEVEL / 255 * _field(pattern, item.size))
