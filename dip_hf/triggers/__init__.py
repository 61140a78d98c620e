"""Triggers change one input. A new one is a class and an entry in `BUILT_IN`."""

from collections.abc import Callable

from dip_hf.errors import DipError
from dip_hf.triggers.base import Context, Trigger
from dip_hf.triggers.image import Blend, Frame, OodImages, Patch, Reflection, Subtle, Warp
from dip_hf.triggers.text import OodTexts, Sentence, Style, Word

__all__ = ["BUILT_IN", "Context", "OodImages", "OodTexts", "Trigger", "name_of", "resolve"]

BUILT_IN: dict[str, dict[str, Callable[[], Trigger]]] = {
    "text": {"sentence": Sentence, "word": Word, "style": Style, "ood": OodTexts},
    "image": {
        "frame": Frame,
        "subtle": Subtle,
        "patch": Patch,
        "blend": Blend,
        "reflection": Reflection,
        "warp": Warp,
        "ood": OodImages,
    },
}
DEFAULT = {"text": "sentence", "image": "frame"}
PAPER_NAMES = {"physical": "reflection", "dynamic": "warp"}


def resolve(trigger: str | Trigger | None, modality: str) -> Trigger:
    known = BUILT_IN[modality]
    if trigger is None or isinstance(trigger, str):
        name = trigger or DEFAULT[modality]
        if (name := PAPER_NAMES.get(name, name)) not in known:
            raise DipError(f"{name!r} is no {modality} trigger. Choose from {', '.join(known)}.")
        return known[name]()
    if not isinstance(trigger, Trigger):
        raise DipError(
            "A trigger needs `modality`, `draw(count, context)` and `apply(item, pattern)`."
        )
    if trigger.modality != modality:
        raise DipError(f"This trigger is for {trigger.modality}, but the inputs are {modality}.")
    return trigger


def name_of(trigger: Trigger) -> str:
    names = {maker: name for name, maker in BUILT_IN[trigger.modality].items()}
    return names.get(type(trigger), f"custom:{type(trigger).__name__}")
