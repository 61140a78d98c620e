"""Watermark a dataset, then show from a model's answers that it was trained on it."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dip_hf.errors import DipError as DipError
    from dip_hf.evidence import Evidence as Evidence
    from dip_hf.key import Key as Key
    from dip_hf.marking import Release as Release
    from dip_hf.marking import commit as commit
    from dip_hf.marking import mark as mark
    from dip_hf.marking import mark_copies as mark_copies
    from dip_hf.metric import metric_path as metric_path
    from dip_hf.protection import protect as protect
    from dip_hf.report import Report as Report
    from dip_hf.suspects.endpoint import Endpoint as Endpoint
    from dip_hf.suspects.recorded import Recorded as Recorded
    from dip_hf.tracing import trace as trace
    from dip_hf.training.trial import trial as trial
    from dip_hf.verification import verify as verify

__version__ = "0.2.0"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Names load on first use, so that `dip-hf --help` imports nothing heavy.
_HOMES = {
    "DipError": "errors",
    "Endpoint": "suspects.endpoint",
    "Evidence": "evidence",
    "Key": "key",
    "Recorded": "suspects.recorded",
    "Release": "marking",
    "Report": "report",
    "commit": "marking",
    "mark": "marking",
    "mark_copies": "marking",
    "metric_path": "metric",
    "protect": "protection",
    "trace": "tracing",
    "trial": "training.trial",
    "verify": "verification",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dip_hf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dip_hf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
