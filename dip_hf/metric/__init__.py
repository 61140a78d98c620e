"""The verdict as a module for the `evaluate` library."""

from pathlib import Path

from dip_hf.common.errors import require_extra


def metric_path() -> str:
    """The argument for `evaluate.load`."""
    require_extra("metric", "evaluate")
    return str(Path(__file__).with_name("dip_verdict.py"))
