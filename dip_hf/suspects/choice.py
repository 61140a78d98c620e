"""From what the user passes to a suspect."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from dip_hf.common.errors import DipError
from dip_hf.suspects.base import Function, Suspect
lazy from dip_hf.suspects.local import LocalModel
lazy from dip_hf.suspects.timm_models import as_function


def as_suspect(suspect: Any) -> Suspect:
    if isinstance(suspect, Suspect):
        return suspect
    if parts := _local_parts(suspect):
        return LocalModel(*parts)
    if hasattr(suspect, "pretrained_cfg"):
        return Function(as_function(suspect))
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


def class_map_of(pairs: Iterable[str]) -> dict[str, str | None]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(sign for _, sign, _ in parts):
        raise DipError("A class map has THEIRS=OURS, or THEIRS= for a class that you do not have.")
    return {theirs.strip(): ours.strip() or None for theirs, _, ours in parts}


def headers_of(lines: Iterable[str]) -> dict[str, str]:
    parts = [line.partition(":") for line in lines]
    if not all(colon for _, colon, _ in parts):
        raise DipError("A header is written NAME: VALUE.")
    return {name.strip(): value.strip() for name, _, value in parts}
