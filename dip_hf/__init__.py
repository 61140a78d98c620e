"""Watermark a dataset, then show from a model's answers that it was trained on it."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from dip_hf.common.names import VERSION

if TYPE_CHECKING:
    from dip_hf.audit.evidence import Evidence as Evidence
    from dip_hf.audit.report import Report as Report
    from dip_hf.audit.stamps import timestamp as timestamp
    from dip_hf.audit.verification import verify as verify
    from dip_hf.common.errors import DipError as DipError
    from dip_hf.keys.key import Key as Key
    from dip_hf.metric import metric_path as metric_path
    from dip_hf.protection import protect as protect
    from dip_hf.release.datasets import Release as Release
    from dip_hf.release.datasets import commit as commit
    from dip_hf.release.datasets import mark as mark
    from dip_hf.release.datasets import mark_copies as mark_copies
    from dip_hf.release.tracing import trace as trace
    from dip_hf.suspects.base import Losses as Losses
    from dip_hf.suspects.endpoint import Endpoint as Endpoint
    from dip_hf.suspects.local import LocalModel as LocalModel
    from dip_hf.suspects.recorded import Recorded as Recorded
    from dip_hf.training.trial import trial as trial

__version__ = VERSION

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Names load on first use, so that `dip-hf --help` imports nothing heavy.
_HOMES = {
    "DipError": "common.errors",
    "Endpoint": "suspects.endpoint",
    "Evidence": "audit.evidence",
    "Key": "keys.key",
    "LocalModel": "suspects.local",
    "Losses": "suspects.base",
    "Recorded": "suspects.recorded",
    "Release": "release.datasets",
    "Report": "audit.report",
    "commit": "release.datasets",
    "mark": "release.datasets",
    "mark_copies": "release.datasets",
    "metric_path": "metric",
    "protect": "protection",
    "timestamp": "audit.stamps",
    "trace": "release.tracing",
    "trial": "training.trial",
    "verify": "audit.verification",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dip_hf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dip_hf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
