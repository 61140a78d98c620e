from pathlib import Path

RESULTS = Path("/work/main/docs/results/strength")


def write_report() -> None: ...
