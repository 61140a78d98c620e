"""Encode new pixels the way that the original file was encoded, so that it does not stand out."""

import struct
import zlib
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache

from PIL import ExifTags, Image, JpegImagePlugin

from dip_hf.media.images import save
from dip_hf.media.jpeg_files import can_encode_jpeg, encode_jpeg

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


def can_encode_like(original: Image.Image, content: bytes) -> bool:
    """False for several frames, and for the kinds of PNG and JPEG that Pillow cannot write."""
    if getattr(original, "n_frames", 1) > 1:
        return False
    if isinstance(original, JpegImagePlugin.JpegImageFile):
        return can_encode_jpeg(original, content)
    if original.format != "PNG":
        return True
    depth, colour, _, _, interlaced = content[24:29]
    return not interlaced and (depth == 8 or colour == 3 or (colour == 0 and depth in (1, 16)))


def encode_like(image: Image.Image, original: Image.Image, content: bytes) -> bytes:
    """Save an upright `image` with the format, tables and metadata of `original`."""
    orientation = original.getexif().get(ExifTags.Base.Orientation)
    if orientation in _UNDO_ORIENTATION:
        image = image.transpose(_UNDO_ORIENTATION[orientation])
    kept = ("dpi", "icc_profile", "exif", "xmp", "transparency", "compression", "comment")
    settings = {name: original.info[name] for name in kept if name in original.info}
    if isinstance(original, JpegImagePlugin.JpegImageFile):
        return encode_jpeg(image, original, content)
    if original.format == "PNG":
        return _encode_png(image, content)
    if original.format == "WEBP":
        return _encode_webp(image, content, settings | {"exact": True})
    if original.format == "TIFF":
        settings.pop("dpi", None)
        settings["tiffinfo"] = original.getexif()
    if original.format == "GIF":
        settings["optimize"] = False
    return save(image, str(original.format), **settings)


def _is_lossless(webp: bytes) -> bool:
    at = 12
    while (chunk := webp[at : at + 4]) not in (b"VP8L", b"VP8 ", b""):
        size = int.from_bytes(webp[at + 4 : at + 8], "little")
        at += 8 + size + size % 2
    return chunk == b"VP8L"


def _encode_webp(image: Image.Image, original: bytes, settings: Mapping[str, object]) -> bytes:
    """A lossy file does not say its quality, so the one that gives its size is looked for."""
    if _is_lossless(original):
        return save(image, "WEBP", lossless=True, **settings)
    at_quality = cache(lambda quality: save(image, "WEBP", quality=quality, **settings))
    above = bisect_left(range(100), len(original), key=lambda quality: len(at_quality(quality)))
    nearest = map(at_quality, (max(0, above - 1), above))
    return min(nearest, key=lambda content: abs(len(content) - len(original)))


def _png_chunks(content: bytes) -> list[tuple[bytes, bytes]]:
    chunks: list[tuple[bytes, bytes]] = []
    at = _PNG_SIGNATURE_BYTES
    while at + 12 <= len(content) and not (chunks and chunks[-1][0] == b"IEND"):
        size, kind = struct.unpack_from(">I4s", content, at)
        chunks.append((kind, content[at + 8 : at + 8 + size]))
        at += size + 12
    return chunks


def _encode_png(image: Image.Image, original: bytes) -> bytes:
    """Put new pixel data among the original's other chunks, at its compression level."""
    old = _png_chunks(original)
    old_data = [body for kind, body in old if kind == b"IDAT"]
    level = (1, 3, 6, 9)[b"".join(old_data[:2])[1] >> 6]
    depth = {"bits": old[0][1][8]} if image.mode == "P" else {}
    new = _png_chunks(save(image, "PNG", compress_level=level, **depth))
    data = b"".join(body for kind, body in new if kind == b"IDAT")
    step = len(old_data[0]) if len(old_data) > 1 else len(data)
    pieces = [data[at : at + step] for at in range(0, len(data), step)]
    parts = [original[:_PNG_SIGNATURE_BYTES]]
    for kind, old_body in old:
        for body in pieces if kind == b"IDAT" else [old_body]:
            crc = zlib.crc32(kind + body)
            parts.append(struct.pack(">I", len(body)) + kind + body + struct.pack(">I", crc))
        if kind == b"IDAT":
            pieces = []
    return b"".join(parts)
