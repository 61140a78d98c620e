"""Open images, and move between their many modes and plain pixels."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps
lazy from datasets.utils.file_utils import xopen

from dip_hf.common.errors import DipError

MAX_PIXELS = 64_000_000
# A model shrinks a photo to less than this anyway.
LONGEST_SIDE = 512
FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM")


class MissingFile(DipError):
    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path


def cell_bytes(cell: Mapping[str, Any]) -> bytes:
    """The file behind one cell of a `datasets.Image` column."""
    if cell["bytes"] is not None:
        return cell["bytes"]

    try:
        with xopen(cell["path"], "rb") as file:
            return file.read()
    except FileNotFoundError, IsADirectoryError:
        raise MissingFile(f"There is no file {cell['path']}.", cell["path"]) from None


def check_image(content: bytes, place: str) -> None:
    """Read the header, and decode only a file that lacks its format's closing bytes."""
    header: Any = open_image(content, place, load=False)
    ending = b"\xff\xd9" if header.format in ("JPEG", "MPO") else b"IEND\xaeB`\x82"
    # Phones write more after a JPEG's end. An end within the header is that of a thumbnail.
    if header.fp is None or content.rfind(ending) < header.fp.tell():
        open_image(content, place)


def open_image(content: bytes, place: str, *, load: bool = True, enough: int = 0) -> Image.Image:
    """The image as stored, with its format and metadata. `place` names it in errors.

    If `enough` pixels a side will do, a large JPEG is decoded at a fraction of its size.
    """
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if enough:
            image.draft(None, (enough, enough))
        if load:
            image.load()
    except Image.DecompressionBombError:
        raise DipError(f"{place} is over the limit of {MAX_PIXELS:,} pixels.") from None
    except OSError, SyntaxError, ValueError, EOFError:
        raise DipError(
            f"{place} is not a readable image ({', '.join(FORMATS)}). Repair or remove it."
        ) from None
    return image


def upright(image: Image.Image) -> Image.Image:
    """The image as a trainer sees it: `datasets` applies the EXIF rotation."""
    is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    return ImageOps.exif_transpose(image) if is_turned else image


def is_shaped_like(header: Image.Image, picture: Image.Image) -> bool:
    """Whether a JPEG, once upright, has this size and mode. It is not decoded."""
    if header.format != "JPEG" or header.mode != picture.mode:
        return False
    is_sideways = header.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return picture.size == (header.size[::-1] if is_sideways else header.size)


def picture_in(cell: Mapping[str, Any] | Image.Image, place: str, enough: int = 0) -> Image.Image:
    """Upright. `enough` is as for `open_image`."""
    if isinstance(cell, Image.Image):
        return upright(cell.copy())
    return upright(open_image(cell_bytes(cell), cell["path"] or place, enough=enough))


def shrunk(cell: Mapping[str, Any] | Image.Image, place: str) -> Image.Image:
    """Small enough for a batch of photos to fit into memory."""
    image = picture_in(cell, place, LONGEST_SIDE)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), reducing_gap=None)
    return image


def shrunk_cell(cell: Mapping[str, Any], place: str) -> Mapping[str, Any]:
    """A pool of whole photos would not fit into a key."""
    stored = open_image(cell_bytes(cell), cell["path"] or place, load=False)
    is_small = max(stored.size) <= LONGEST_SIDE
    return cell if is_small else {"bytes": compact(shrunk(cell, place)), "path": None}


def _white(image: Image.Image, values: NDArray[Any]) -> float:
    if image.mode == "F":
        return 1.0 if values.max() <= 1 else max(255.0, float(values.max()))
    if image.mode.startswith("I"):
        # Sensors often fill 10 or 12 of the 16 bits.
        return 2.0 ** max(8, int(values.max()).bit_length()) - 1
    return 255.0


def to_pixels(image: Image.Image) -> NDArray[np.float32]:
    """Height x width x channels in 0..1, without alpha: one channel if grey, else three."""
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        return (values / _white(image, values)).astype(np.float32)[..., None]
    grey = image.mode in ("1", "L", "LA")
    opaque = image.convert("RGBA") if image.mode == "P" else image
    return np.atleast_3d(np.asarray(opaque.convert("L" if grey else "RGB"), np.float32) / 255)


def to_rgb(image: Image.Image) -> Image.Image:
    """Unlike `convert`, this scales 16-bit values instead of clipping them."""
    if image.mode in ("RGB", "L"):
        return image.convert("RGB")
    return _from_pixels(to_pixels(image)).convert("RGB")


def _from_pixels(pixels: NDArray[Any]) -> Image.Image:
    values = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)


def with_pixels(like: Image.Image, pixels: NDArray[Any]) -> Image.Image:
    """The inverse of `to_pixels`: keeps the mode, palette and alpha of `like`."""
    if like.mode == "F" or like.mode.startswith("I"):
        old = np.asarray(like)
        new = np.clip(pixels.mean(axis=2), 0, 1) * _white(like, old)
        return Image.fromarray((new if like.mode == "F" else np.rint(new)).astype(old.dtype))
    image = _from_pixels(pixels)
    if like.mode == "P":
        image = image.convert("RGB").quantize(palette=like, dither=Image.Dither.NONE)
    else:
        image = image.convert(like.mode, dither=Image.Dither.NONE)
    if "A" in like.getbands():
        image.putalpha(like.getchannel("A"))
    # A palette or CMYK would not come back unchanged from RGB, so untouched pixels are kept.
    result = like.copy()
    result.paste(image, mask=Image.fromarray((pixels != to_pixels(like)).any(axis=2)))
    return result


def faded(image: Image.Image) -> Image.Image:
    """The picture at half its contrast."""
    pixels = to_pixels(image)
    return with_pixels(image, (pixels + pixels.mean()) / 2)


def fit_into(image: Image.Image, like: Image.Image) -> Image.Image:
    """The picture of `image` in the size and mode of `like`."""
    if (image.size, image.mode) == (like.size, like.mode) and like.mode != "P":
        return image
    return with_pixels(like, to_pixels(ImageOps.fit(to_rgb(image), like.size)))


def save(image: Image.Image, image_format: str, **settings: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **settings)
    return buffer.getvalue()


def as_base64(image: Image.Image) -> str:
    """A PNG, as web APIs take pictures."""
    return base64.b64encode(save(to_rgb(image), "PNG")).decode()


def compact(image: Image.Image) -> bytes:
    """A file without metadata: lossless, unless the picture is large."""
    bare = image.copy()
    bare.info = {k: v for k, v in image.info.items() if k == "transparency"}
    if bare.mode in ("RGB", "L") and bare.width * bare.height > 128**2:
        return save(bare, "JPEG", quality=92, subsampling=0)
    return save(bare, "TIFF" if bare.mode in ("F", "I", "CMYK", "LAB") else "PNG")


def is_image(content: bytes) -> bool:
    try:
        open_image(content, "", load=False)
    except DipError:
        return False
    return True
