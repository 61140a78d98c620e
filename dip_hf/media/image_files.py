"""Encode new pixels the way that the original file was encoded, so that it does not stand out."""

import io
import struct
import zlib
from collections.abc import Iterator

from PIL import ExifTags, Image, JpegImagePlugin

from dip_hf.media.images import save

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


def can_encode_like(original: Image.Image, content: bytes) -> bool:
    """False for several frames, and for the kinds of PNG that Pillow reads but cannot write."""
    if getattr(original, "n_frames", 1) > 1:
        return False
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
        fresh = save(
            image,
            "JPEG",
            qtables=original.quantization,
            subsampling=JpegImagePlugin.get_sampling(original),
            progressive="progressive" in original.info,
            optimize=not _has_standard_huffman_tables(content),
        )
        return _with_jpeg_metadata(fresh, content, image)
    if original.format == "PNG":
        return _encode_png(image, content)
    if original.format == "WEBP":
        settings |= {"lossless": b"VP8L" in content[:64], "quality": 90, "exact": True}
    if original.format == "TIFF":
        settings.pop("dpi", None)
        settings["tiffinfo"] = original.getexif()
    if original.format == "GIF":
        settings["optimize"] = False
    return save(image, str(original.format), **settings)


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


def _with_new_thumbnail(segment: bytes, image: Image.Image) -> bytes:
    """A camera's thumbnail would still show the unmarked picture. The new one fills its place."""
    start, end = segment.find(b"\xff\xd8\xff"), segment.rfind(b"\xff\xd9") + 2
    if not 0 <= start < end:
        return segment
    try:
        small = image.convert("RGB").resize(Image.open(io.BytesIO(segment[start:end])).size)
    except (OSError, Image.DecompressionBombError):
        return segment
    tries = (save(small, "JPEG", quality=quality, optimize=True) for quality in range(95, 0, -3))
    new = next((content for content in tries if len(content) <= end - start), b"")
    # JPEG allows any number of fill bytes before a marker.
    return segment[:start] + new[:-2].ljust(end - start - 1, b"\xff") + b"\xd9" + segment[end:]


def _with_jpeg_metadata(fresh: bytes, original: bytes, image: Image.Image) -> bytes:
    metadata = [
        _with_new_thumbnail(segment, image)
        for segment in _jpeg_segments(original)
        if segment[1] in _JPEG_METADATA_MARKERS
    ]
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
