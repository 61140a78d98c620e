"""Decode an image, and encode new pixels the way that the original was encoded."""

import io
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from dip_hf.errors import DipError

MAX_PIXELS = 64_000_000
FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM")

_UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
_PNG_SIGNATURE_BYTES = 8
_JPEG_METADATA_MARKERS = {*range(0xE0, 0xEE), 0xEF, 0xFE}  # APPn and comments, but not Adobe's


def cell_bytes(cell: Mapping[str, Any]) -> bytes:
    """The file behind one cell of a `datasets.Image` column."""
    if cell["bytes"] is not None:
        return cell["bytes"]
    from datasets.utils.file_utils import xopen

    with xopen(cell["path"], "rb") as file:
        return file.read()


def check_image(content: bytes, place: str) -> None:
    """Read the header, and decode only a file that lacks its format's closing bytes."""
    open_image(content, place, load=not content.endswith((b"IEND\xaeB`\x82", b"\xff\xd9")))


def open_image(content: bytes, place: str, *, load: bool = True) -> Image.Image:
    """The image as stored, with its format and metadata. `place` names it in errors."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if load:
            image.load()
    except Image.DecompressionBombError:
        raise DipError(f"{place} is over the limit of {MAX_PIXELS:,} pixels.") from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise DipError(
            f"{place} is not a readable image ({', '.join(FORMATS)}). Repair or remove it."
        ) from None
    return image


def upright(image: Image.Image) -> Image.Image:
    """The image as a trainer sees it: `datasets` applies the EXIF rotation."""
    return ImageOps.exif_transpose(image)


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
        image.info = dict(like.info)
        return image
    image = image.convert(like.mode, dither=Image.Dither.NONE)
    if "A" in like.getbands():
        image.putalpha(like.getchannel("A"))
    return image


def fit_into(image: Image.Image, like: Image.Image) -> Image.Image:
    """The picture of `image` in the size and mode of `like`."""
    if (image.size, image.mode) == (like.size, like.mode) and like.mode != "P":
        return image
    return with_pixels(like, to_pixels(ImageOps.fit(to_rgb(image), like.size)))


def encode_like(image: Image.Image, original: Image.Image, content: bytes) -> bytes:
    """Save an upright `image` with the format, tables and metadata of `original`."""
    orientation = original.getexif().get(ExifTags.Base.Orientation)
    if orientation in _UNDO_ORIENTATION:
        image = image.transpose(_UNDO_ORIENTATION[orientation])
    kept = ("dpi", "icc_profile", "exif", "xmp", "transparency", "compression", "comment")
    settings = {name: original.info[name] for name in kept if name in original.info}
    if isinstance(original, JpegImagePlugin.JpegImageFile):
        fresh = save(
            image,
            "JPEG",
            qtables=original.quantization,
            subsampling=JpegImagePlugin.get_sampling(original),
            progressive="progressive" in original.info,
            optimize=not _has_standard_huffman_tables(content),
        )
        return _with_jpeg_metadata(fresh, content)
    if original.format == "PNG":
        return _encode_png(image, content, settings)
    if original.format == "WEBP":
        settings |= {"lossless": b"VP8L" in content[:64], "quality": 90, "exact": True}
    if original.format == "TIFF":
        settings.pop("dpi", None)
        settings["tiffinfo"] = original.getexif()
    if original.format == "GIF":
        settings["optimize"] = False
    return save(image, str(original.format), **settings)


def save(image: Image.Image, image_format: str, **settings: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **settings)
    return buffer.getvalue()


def _jpeg_segments(content: bytes) -> Iterator[bytes]:
    """The header's segments, then everything from the first scan on."""
    at = 2
    while content[at] == 0xFF and content[at + 1] not in (0xDA, 0xFF):
        end = at + 2 + int.from_bytes(content[at + 2 : at + 4])
        yield content[at:end]
        at = end
    yield content[at:]


def _has_standard_huffman_tables(content: bytes) -> bool:
    # The code lengths of the luminance AC table in Annex K of the JPEG standard.
    return bytes.fromhex("0002010303020403050504040000017d") in content


def _with_jpeg_metadata(fresh: bytes, original: bytes) -> bytes:
    metadata = [s for s in _jpeg_segments(original) if s[1] in _JPEG_METADATA_MARKERS]
    picture = [s for s in _jpeg_segments(fresh) if s[1] not in _JPEG_METADATA_MARKERS]
    return b"".join([fresh[:2], *metadata, *picture])


def _png_chunks(content: bytes) -> list[tuple[bytes, bytes]]:
    chunks: list[tuple[bytes, bytes]] = []
    at = _PNG_SIGNATURE_BYTES
    while at + 12 <= len(content) and not (chunks and chunks[-1][0] == b"IEND"):
        size, kind = struct.unpack_from(">I4s", content, at)
        chunks.append((kind, content[at + 8 : at + 8 + size]))
        at += size + 12
    return chunks


def _encode_png(image: Image.Image, original: bytes, settings: dict[str, Any]) -> bytes:
    """Put new pixel data among the original's other chunks, at its compression level."""
    old = _png_chunks(original)
    old_data = [body for kind, body in old if kind == b"IDAT"]
    level = (1, 3, 6, 9)[b"".join(old_data[:2])[1] >> 6]
    depth = {"bits": old[0][1][8]} if image.mode == "P" else {}
    fresh = save(image, "PNG", compress_level=level, **depth, **settings)
    new = _png_chunks(fresh)
    if new[0][1][:12] != old[0][1][:12]:
        # Pillow cannot write this depth (16-bit colour, 2-bit grey), so old chunks may not fit.
        return fresh
    data = b"".join(body for kind, body in new if kind == b"IDAT")
    step = len(old_data[0]) if len(old_data) > 1 else len(data)
    replacements = {
        b"IHDR": [new[0][1]],
        b"IDAT": [data[at : at + step] for at in range(0, len(data), step)],
    }
    parts = [original[:_PNG_SIGNATURE_BYTES]]
    for kind, old_body in old:
        for body in replacements.get(kind, [old_body]):
            crc = zlib.crc32(kind + body)
            parts.append(struct.pack(">I", len(body)) + kind + body + struct.pack(">I", crc))
        if kind in replacements:
            replacements[kind] = []
    return b"".join(parts)
