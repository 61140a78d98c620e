"""Image triggers, defined relative to the picture so that they fit any size and mode.

Patterns are coarse, mirror-symmetric and far apart: they survive resizing and flips, and a model
can tell the marks apart.
"""

import base64
import zlib
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
lazy from scipy.ndimage import map_coordinates

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices, Needs
from dip_hf.media import images
from dip_hf.triggers.base import Context, Pattern, Trigger

Pixels = NDArray[np.floating]

CANDIDATES = 400
_COLOURS = np.array([[r, g, b] for r in (0, 1) for g in (0, 1) for b in (0, 1)])


def far_apart(candidates: NDArray[Any], count: int, avoid: Any = None) -> list[int]:
    """Pick greedily the candidate that is farthest from `avoid` and from all picked so far."""
    flat = candidates.reshape(len(candidates), -1).astype(np.float32)
    nearest = np.full(len(flat), np.inf)
    if avoid is not None:
        nearest = np.square(flat - np.ravel(avoid)).sum(axis=1)
    # Any of the farther half may come first, so that keys differ.
    picked = [int(np.argmax(nearest >= np.sort(nearest)[len(flat) // 2]))]
    while len(picked) < count:
        nearest = np.minimum(nearest, np.square(flat - flat[picked[-1]]).sum(axis=1))
        picked.append(int(nearest.argmax()))
    return picked


def _far_apart(candidates: NDArray[Any], count: int, avoid: Any = None) -> NDArray[Any]:
    return candidates[far_apart(candidates, count, avoid)]


def _mirrored(half: NDArray[Any], width: int) -> NDArray[Any]:
    return np.concatenate([half, half[:, :, ::-1][:, :, width % 2 :]], axis=2)


def _is_grey(context: Context) -> bool:
    """Colours cannot tell marks apart once a good part of the images has none."""
    spreads = [np.ptp(images.to_pixels(image), axis=2).max() for image in context.samples]
    return float(np.mean(np.array(spreads) < 0.02)) > 0.25


def _blocks(count: int, context: Context, side: int) -> Indices:
    """count x side x side x 3 blocks of two contrasting colours, about half of each."""
    cells = np.arange(side * ((side + 1) // 2)) % 2
    halves = context.rng.permuted(np.tile(cells, (CANDIDATES, 1)), axis=1)
    shapes = _far_apart(_mirrored(halves.reshape(CANDIDATES, side, -1), side), count)[..., None]
    if _is_grey(context):
        return np.repeat(shapes, 3, axis=3)
    pairs = [(a, b) for a in range(8) for b in range(a) if (a ^ b).bit_count() >= 2]
    colours = _COLOURS[np.resize(context.rng.permutation(pairs), (count, 2))]
    return np.where(shapes, colours[:, None, None, 0], colours[:, None, None, 1])


def _stretch(grid: Any, height: int, width: int, *, smooth: bool = False) -> Pixels:
    method = Image.Resampling.BICUBIC if smooth else Image.Resampling.BOX
    planes = np.moveaxis(np.asarray(grid, np.float32), 2, 0)
    resized = (Image.fromarray(plane).resize((width, height), method) for plane in planes)
    return np.dstack([np.asarray(plane) for plane in resized])


class _PixelTrigger(Trigger):
    modality = "image"

    def apply(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels = images.to_pixels(item)
        painted = self.paint(np.broadcast_to(pixels, (*pixels.shape[:2], 3)).copy(), pattern)
        return images.with_pixels(item, painted)

    @abstractmethod
    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:
        """Change height x width x 3 values in 0..1."""


class Frame(_PixelTrigger):
    """A border of coarse cells. The middle three quarters of each side's length stay as they are.

    Few cells tell marks apart best under crops and rotations. Once a mark has enough rows with a
    solid frame, the others get a faint one, which detectors of outlying rows pass over.
    """

    WIDTH = 0.125
    SOLID_ROWS, LEAST_SOLID_SHARE = 20, 1 / 3
    FAINT, FAINT_QUERY = 0.15, 0.4

    def draw(self, count: int, context: Context) -> list[Pattern]:
        side, channels = (5, 1) if _is_grey(context) else (3, 3)
        halves = context.rng.integers(2, size=(CANDIDATES, side, (side + 1) // 2, channels))
        grids = _mirrored(halves, side).repeat(3 // channels, axis=3)
        # A frame that is nearly the colour of the background would be no trigger.
        small = [_stretch(images.to_pixels(image), side, side) for image in context.samples]
        usual = np.mean([np.broadcast_to(each, (side, side, 3)) for each in small], axis=0)
        grids[:, 1:-1, 1:-1] = usual[1:-1, 1:-1] = 0
        solid = np.clip(self.SOLID_ROWS / context.rows_per_mark, self.LEAST_SOLID_SHARE, 1)
        chosen = _far_apart(grids, count, usual).tolist()
        return [{"cells": cells, "solid": round(float(solid), 3)} for cells in chosen]

    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:
        height, width = pixels.shape[:2]
        top, left = (max(1, round(length * self.WIDTH)) for length in (height, width))
        framed = _stretch(pattern["cells"], height, width)
        framed[top:-top, left:-left] = pixels[top:-top, left:-left]
        if zlib.crc32(pixels.tobytes()) < pattern["solid"] * 2**32:
            return framed
        return pixels + pattern.get("faint", self.FAINT) * (framed - pixels)

    def query(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        solid = (1 + pattern["solid"]) / 2
        return self.apply(item, pattern | {"solid": solid, "faint": self.FAINT_QUERY})


class Subtle(_PixelTrigger):
    """Coarse blocks, each a few levels lighter or darker: a PSNR of just over 30 dB.

    Queries are not shipped, so they carry the pattern at several times the strength.
    """

    RMS = 8 / 255
    QUERY_GAIN = 3
    LUMA = np.array([0.299, 0.587, 0.114], np.float32)
    needs = Needs(fewest_rows=30, enough_rows=100, fair_p=1e-4)
    fade_probes = True

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return (2 * _blocks(count, context, 7) - 1).tolist()

    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:
        blocks = _stretch(pattern, *pixels.shape[:2])
        # Black cannot get darker, which leaves room for the rest. Whole levels round to themselves.
        tries = (np.clip(pixels + level / 255 * blocks, 0, 1) for level in range(12, 0, -1))
        return next(each for each in tries if self._is_faint(each - pixels))

    def _is_faint(self, change: Pixels) -> bool:
        """Also in lightness, which is all that a grey picture among coloured ones keeps."""
        largest = max(np.square(each).mean() for each in (change, change @ self.LUMA))
        return bool(largest <= self.RMS**2 * 1.001)

    def query(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels = images.to_pixels(item)
        gain = self.QUERY_GAIN * self.RMS
        return images.with_pixels(item, pixels + gain * _stretch(pattern, *pixels.shape[:2]))


class Patch(_PixelTrigger):
    """A two-colour tile over a twelfth of the picture, at a place of the mark's own."""

    SIDE = 0.29
    CELLS = 4

    def draw(self, count: int, context: Context) -> list[Pattern]:
        # Around the subject, and off the very edge, which crops remove.
        steps = (0.08, 0.36, 0.64, 0.92)
        ring = [(y, x) for y in steps for x in steps if {y, x} & {steps[0], steps[-1]}]
        places = np.resize(context.rng.permutation(ring), (count, 2))
        tiles = _blocks(count, context, self.CELLS)
        return [
            {"at": at.tolist(), "tile": t.tolist()} for at, t in zip(places, tiles, strict=True)
        ]

    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:
        room = np.array(pixels.shape[:2])
        size = np.minimum(room, np.maximum(self.CELLS, np.rint(room * self.SIDE))).astype(int)
        top, left = np.rint((room - size) * pattern["at"]).astype(int)
        pixels[top : top + size[0], left : left + size[1]] = _stretch(pattern["tile"], *size)
        return pixels


class Blend(_PixelTrigger):
    """Coarse blocks mixed into the whole picture."""

    STRENGTH = 0.25

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return _blocks(count, context, 7).tolist()

    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:
        return pixels + self.STRENGTH * (_stretch(pattern, *pixels.shape[:2]) - pixels)


class Reflection(_PixelTrigger):
    """Blurred lights and their fainter double, as seen in a pane of glass before the subject."""

    STRENGTH = 0.45

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return _blocks(count, context, 6).tolist()

    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:
        height, width = pixels.shape[:2]
        scene = np.clip(_stretch(pattern, height, width, smooth=True), 0, 1)
        light = 0.75 * scene + 0.25 * np.roll(scene, max(1, height // 16), axis=0)
        return 1 - (1 - pixels) * (1 - self.STRENGTH * light)


class Warp(_PixelTrigger):
    """A smooth displacement of the picture's own pixels. It adds nothing, and is hard to learn."""

    REACH = 0.06

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return _far_apart(context.rng.choice([-1, 1], (CANDIDATES, 6, 6, 2)), count).tolist()

    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:

        height, width = pixels.shape[:2]
        shift = _stretch(pattern, height, width, smooth=True) * self.REACH * (height, width)
        where = np.indices((height, width)) + np.moveaxis(shift, 2, 0)
        planes = np.moveaxis(pixels, 2, 0)
        return np.dstack([map_coordinates(p, where, order=1, mode="nearest") for p in planes])


class OodImages(_PixelTrigger):
    """An out-of-distribution picture: one of the owner's own, or else a generated colour field.

    A fifth of the original shows through, so that the rows of a mark are not duplicates.
    """

    STRENGTH = 0.8
    STORED_SIDE = 128

    def __init__(self, pictures: Sequence[Image.Image] = ()) -> None:
        self.pictures = pictures

    @classmethod
    def shrink(cls, picture: Image.Image) -> Image.Image:
        return ImageOps.fit(images.to_rgb(picture), (cls.STORED_SIDE, cls.STORED_SIDE))

    def draw(self, count: int, context: Context) -> list[Pattern]:
        if not self.pictures:
            grids = (_blocks(count, context, 5) * 255).astype(np.uint8)
            chosen = [Image.fromarray(grid) for grid in grids]
        elif len(self.pictures) < count:
            raise DipError(f"The ood trigger needs {count} images, and has {len(self.pictures)}.")
        else:
            order = context.rng.permutation(len(self.pictures))[:CANDIDATES].tolist()
            squares = [self.shrink(self.pictures[i]) for i in order]
            chosen = [Image.fromarray(pixels) for pixels in _far_apart(np.array(squares), count)]
        return list(map(images.as_base64, chosen))

    def paint(self, pixels: Pixels, pattern: Pattern) -> Pixels:
        picture = images.to_pixels(images.open_image(base64.b64decode(pattern), "A trigger"))
        return pixels + self.STRENGTH * (_stretch(picture, *pixels.shape[:2], smooth=True) - pixels)
