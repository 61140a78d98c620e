"""Clocks, and the rows of the table."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

DIP_HF = Path(sys.executable).with_name("dip-hf")
# A child inherits its parent's peak memory, so a lean process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None
    busy: float = 0
    """Seconds of CPU time."""


def seconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def warm(action: Callable[[], Any]) -> float:
    """The median of three calls."""
    return sorted(seconds(action) for _ in range(3))[1]


def process(*arguments: object) -> Cost:
    command = [sys.executable, "-c", _WATCHER, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    taken, kilobytes, busy = map(float, done.stdout.split())
    return Cost(taken, kilobytes / 1000, busy)


def dip(*arguments: object) -> Cost:
    return process(DIP_HF, *arguments)


def mark_file(path: Path, *options: object) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return dip("mark", path, "-o", f"{folder}/out", "--key", f"{folder}/key", *options)


def row(job: str, ours: Cost | float, baseline: float | None = None) -> list[str]:
    taken, peak, _ = ours if isinstance(ours, Cost) else Cost(ours)
    compared = (
        [f"{baseline:.3g}" if baseline < 1000 else f"{baseline:.0f}", f"{baseline / taken:.3g}x"]
        if baseline
        else ["", ""]
    )
    cells = [job, f"{taken:.3g}", *compared, f"{peak:.0f}" if peak else ""]
    print(*cells, sep=" | ", flush=True)
    return cells
