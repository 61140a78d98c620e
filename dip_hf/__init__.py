"""Watermark a dataset, then show from a model's answers that it was trained on it."""

import os

from dip_hf.common.names import VERSION

# Names load on first use, so that `dip-hf --help` imports nothing heavy.
lazy from dip_hf.audit.evidence import Evidence
lazy from dip_hf.audit.report import Report
lazy from dip_hf.audit.stamps import timestamp
lazy from dip_hf.audit.verification import verify
lazy from dip_hf.common.errors import DipError
lazy from dip_hf.keys.key import Key
lazy from dip_hf.metric import metric_path
lazy from dip_hf.protection import protect
lazy from dip_hf.release.datasets import Release, commit, mark, mark_copies
lazy from dip_hf.release.tracing import trace
lazy from dip_hf.suspects.base import Losses
lazy from dip_hf.suspects.endpoint import Endpoint
lazy from dip_hf.suspects.local import LocalModel
lazy from dip_hf.suspects.recorded import Recorded
lazy from dip_hf.training.trial import trial

__all__ = [
    "DipError",
    "Endpoint",
    "Evidence",
    "Key",
    "LocalModel",
    "Losses",
    "Recorded",
    "Release",
    "Report",
    "commit",
    "mark",
    "mark_copies",
    "metric_path",
    "protect",
    "timestamp",
    "trace",
    "trial",
    "verify",
]
__version__ = VERSION

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
