"""New pixels under a JPEG file's own header."""

import io
from collections.abc import Iterator

from PIL import Image, JpegImagePlugin

from dip_hf.media.images import save

HUFFMAN, RESTARTS = 0xC4, 0xDD
FRAMES = (0xC0, 0xC1, 0xC2)


def can_encode_jpeg(original: JpegImagePlugin.JpegImageFile, content: bytes) -> bool:
    """Whether Pillow writes the same frame, and nothing after the picture is a copy of it."""
    try:
        tried = _encoded(Image.new(original.mode, (16, 16)), original, content)
    except OSError, ValueError:
        return False
    return _frame(tried) == _frame(content) and b"\xff\xd8\xff" not in _trailer(content)


def encode_jpeg(
    image: Image.Image, original: JpegImagePlugin.JpegImageFile, content: bytes
) -> bytes:
    """The original's segments in their order. Only the Huffman tables and the scans are new."""
    *header, scans = _jpeg_segments(fresh := _encoded(image, original, content))
    tables = [segment for segment in header if segment[1] == HUFFMAN]
    old = list(_jpeg_segments(content))[:-1]
    if sum(segment[1] == HUFFMAN for segment in old) == 1:
        body = b"".join(table[4:] for table in tables)
        tables = [b"\xff\xc4" + (len(body) + 2).to_bytes(2) + body]
    parts = [fresh[:2]]
    for segment in old:
        if segment[1] == HUFFMAN:
            parts, tables = parts + tables, []
        else:
            parts.append(_with_new_thumbnail(segment, image) if segment[1] >= 0xE0 else segment)
    return b"".join([*parts, *tables, scans, _trailer(content)])


def _encoded(image: Image.Image, original: JpegImagePlugin.JpegImageFile, content: bytes) -> bytes:
    intervals = [s[4:6] for s in _jpeg_segments(content) if s[1] == RESTARTS]
    return save(
        image,
        "JPEG",
        qtables=original.quantization,
        subsampling=JpegImagePlugin.get_sampling(original),
        progressive="progressive" in original.info,
        optimize=not _has_standard_huffman_tables(content),
        restart_marker_blocks=int.from_bytes(intervals[-1]) if intervals else 0,
        keep_rgb=original.mode == "RGB" and original.info.get("adobe_transform") == 0,
    )


def _frame(content: bytes) -> list[object]:
    """How the scans are read: the process, the components and the colours, but not the size."""
    image = Image.open(io.BytesIO(content))
    frames = [s[:2] + s[4:5] + s[9:] for s in _jpeg_segments(content) if s[1] in FRAMES]
    inks = image.info.get("adobe_transform") if image.mode == "CMYK" else None
    return [frames, getattr(image, "quantization", None), inks]


def _trailer(content: bytes) -> bytes:
    """What some phones write after the end of the picture."""
    *_, scans = _jpeg_segments(content)
    return scans.partition(b"\xff\xd9")[2]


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
    except OSError, Image.DecompressionBombError:
        return segment
    tries = (save(small, "JPEG", quality=quality, optimize=True) for quality in range(95, 0, -3))
    new = next((content for content in tries if len(content) <= end - start), b"")
    # JPEG allows any number of fill bytes before a marker.
    return segment[:start] + new[:-2].ljust(end - start - 1, b"\xff") + b"\xd9" + segment[end:]
