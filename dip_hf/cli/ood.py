"""The content of `--ood`."""

from pathlib import Path

from dip_hf.common.errors import DipError
from dip_hf.data.folders import IMAGE_SUFFIXES, list_files
from dip_hf.data.formats.plain_text import PlainText
from dip_hf.data.formats.reading import Reading
from dip_hf.media import images
from dip_hf.triggers.image import OodImages
from dip_hf.triggers.text import OodTexts

MOST_OOD_IMAGES = 400


def read_ood(path: Path) -> OodImages | OodTexts:
    """The user's own out-of-distribution content: a folder of images, or a text on each line."""
    if not path.is_dir():
        return OodTexts(PlainText(path, Reading()).table["text"].to_pylist())
    files = [path / file for file in list_files(path) if file.suffix.lower() in IMAGE_SUFFIXES]
    if not files:
        raise DipError(f"{path} holds no images.")
    opened = (images.open_image(file.read_bytes(), str(file)) for file in files[:MOST_OOD_IMAGES])
    return OodImages([OodImages.shrink(images.upright(image)) for image in opened])
