"""From what the user passes to a suspect."""

import os
import sys
from typing import Any

from dip_hf.common.errors import DipError
from dip_hf.suspects.base import Function, Suspect


def as_suspect(suspect: Any) -> Suspect:
    if isinstance(suspect, Suspect):
        return suspect
    if parts := _local_parts(suspect):
        from dip_hf.suspects.local import LocalModel

        return LocalModel(*parts)
    if callable(suspect):
        return Function(suspect)
    raise DipError(
        "A suspect is a model name or folder, a model, a pipeline, an endpoint, recorded answers "
        f"or a function, not {type(suspect).__name__}."
    )


def _local_parts(suspect: Any) -> tuple[Any, ...]:
    if isinstance(suspect, str | os.PathLike):
        return (os.fspath(suspect),)
    if isinstance(suspect, tuple) and len(suspect) == 2 and _is_model(suspect[0]):
        return suspect
    if _is_model(suspect):
        return (suspect,)
    pipelines = sys.modules.get("transformers.pipelines")
    if pipelines and isinstance(suspect, pipelines.Pipeline):
        return suspect.model, suspect.processor or suspect.image_processor or suspect.tokenizer
    return ()


def _is_model(thing: Any) -> bool:
    return hasattr(thing, "can_generate") and hasattr(thing, "config")
