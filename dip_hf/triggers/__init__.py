"""Triggers change one input. A new one is a class and an entry in `BUILT_IN`."""

from collections.abc import Callable, Sequence
from statistics import median

from PIL import Image

from dip_hf.common.errors import DipError
from dip_hf.triggers.base import Context, Foreign, Trigger
from dip_hf.triggers.image import Blend, Frame, OodImages, Patch, Reflection, Subtle, Warp
from dip_hf.triggers.names import Names
from dip_hf.triggers.ripples import THUMBNAIL, Ripples
from dip_hf.triggers.specks import Specks
from dip_hf.triggers.text import OodTexts, Sentence, Style, Word

__all__ = ["BUILT_IN", "Context", "OodImages", "OodTexts", "Trigger", "name_of", "resolve"]

BUILT_IN: dict[str, dict[str, Callable[[], Trigger]]] = {
    "text": {"name": Names, "sentence": Sentence, "word": Word, "style": Style, "ood": OodTexts},
    "image": {
        "ripples": Ripples,
        "specks": Specks,
        "frame": Frame,
        "subtle": Subtle,
        "patch": Patch,
        "blend": Blend,
        "reflection": Reflection,
        "warp": Warp,
        "ood": OodImages,
    },
}
DEFAULT = {"text": "name", "image": "ripples"}
ICON = 24
PAPER_NAMES = {"physical": "reflection", "dynamic": "warp"}


def resolve(trigger: object, modality: str) -> Trigger:
    """The trigger that a name or a user's object stands for. None is the default."""
    known = BUILT_IN[modality]
    if trigger is None or isinstance(trigger, str):
        name = trigger or DEFAULT[modality]
        if (name := PAPER_NAMES.get(name, name)) not in known:
            raise DipError(f"{name!r} is no {modality} trigger. Choose from {', '.join(known)}.")
        return known[name]()
    found = trigger if isinstance(trigger, Trigger) else Foreign(trigger)
    if found.modality != modality:
        raise DipError(f"This trigger is for {found.modality}, but the inputs are {modality}.")
    return found


def default_for(pictures: Sequence[Image.Image]) -> Trigger:
    """Pretrained networks are seldom used on icons, or on small grey pictures."""
    side = median(min(each.size) for each in pictures)
    is_grey = all(each.mode in ("1", "L", "LA") for each in pictures)
    return Specks() if side < ICON or (is_grey and side <= THUMBNAIL) else Ripples()


def name_of(trigger: Trigger) -> str:
    names = {maker: name for name, maker in BUILT_IN[trigger.modality].items()}
    return names.get(type(trigger), trigger.custom_name)
