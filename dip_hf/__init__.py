"""Watermark a dataset, then show from a model's answers that it was trained on it."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dip_hf.errors import DipError as DipError
    from dip_hf.key import Key as Key
    from dip_hf.marking import Release as Release
    from dip_hf.marking import mark as mark
    from dip_hf.report import Report as Report
    from dip_hf.verification import verify as verify

__version__ = "0.1.0"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Names load on first use, so that `dip-hf --help` imports nothing heavy.
_HOMES = {
    "DipError": "errors",
    "Key": "key",
    "Release": "marking",
    "Report": "report",
    "mark": "marking",
    "verify": "verification",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dip_hf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dip_hf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
