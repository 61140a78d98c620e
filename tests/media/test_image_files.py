"""A marked image has the header and about the size of its original."""

import numpy as np
import pytest
from PIL import ImageCms

from dip_hf.media import images
from dip_hf.media.image_files import can_encode_like, encode_like
from dip_hf.media.jpeg_files import _jpeg_segments
from tests.support import data

PICTURE = data.picture(0, np.random.default_rng(0)).resize((96, 64))
ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01"


def jpeg(**settings):
    return data.encoded(PICTURE, "JPEG", quality=90, **settings)


def joined(content, marker):
    """All segments of one kind in one, as cameras write them."""
    segments = list(_jpeg_segments(content))
    body = b"".join(each[4:] for each in segments if each[1] == marker)
    first = next(at for at, each in enumerate(segments) if each[1] == marker)
    rest = [each for each in segments if each[1] != marker]
    whole = bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body
    return b"".join([content[:2], *rest[:first], whole, *rest[first:]])


JPEGS = {
    "restart markers": jpeg(restart_marker_blocks=3),
    "progressive restarts": jpeg(restart_marker_rows=1, progressive=True, subsampling=0),
    "Adobe": jpeg()[:2] + ADOBE + jpeg()[2:],
    "RGB": jpeg(keep_rgb=True),
    "CMYK": data.encoded(PICTURE.convert("CMYK"), "JPEG"),
    "joined tables": joined(joined(jpeg(), 0xDB), 0xC4),
    "a trailer": jpeg() + b"Image_UTC_Data",
}


def again(content):
    stored = images.open_image(content, "")
    assert can_encode_like(stored, content)
    return encode_like(stored.point(lambda value: value + 3), stored, content)


@pytest.mark.parametrize("name", JPEGS)
def test_a_jpeg_keeps_every_segment_but_its_scans(name):
    content = JPEGS[name]
    fresh = again(content)
    old, new = (
        [s[:2] if s[1] in (0xC4, 0xDA) else s for s in _jpeg_segments(c)] for c in (content, fresh)
    )
    assert new == old and fresh.rpartition(b"\xff\xd9")[2] == content.rpartition(b"\xff\xd9")[2]
    assert (b"\xff\xd0" in fresh) == ("restart" in name)
    before, after = (np.asarray(images.open_image(c, ""), float) for c in (content, fresh))
    assert np.abs(after - before - 3).mean() < 2


def test_a_jpeg_with_another_picture_after_its_end_is_never_chosen():
    content = jpeg() + b"preview" + jpeg()
    assert not can_encode_like(images.open_image(content, ""), content)


@pytest.mark.parametrize("quality", [30, 60, 95])
def test_a_lossy_webp_keeps_its_size(quality):
    content = data.encoded(PICTURE, "WEBP", quality=quality)
    assert len(again(content)) == pytest.approx(len(content), rel=0.06)


def test_a_lossless_webp_with_a_profile_stays_lossless():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    fresh = images.open_image(
        again(data.encoded(PICTURE, "WEBP", lossless=True, icc_profile=profile)), ""
    )
    assert np.array_equal(fresh, np.asarray(PICTURE) + 3) and fresh.info["icc_profile"] == profile
