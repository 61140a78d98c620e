"""Do jobs here, or on a Dask cluster, which gives a lost worker's job to another."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tqdm.auto import tqdm
lazy from distributed import Client, KilledWorker

from dip_hf.common.errors import DipError, require_extra

CONNECT_SECONDS = 15

Runner = Callable[[Sequence[Callable[[], Any]]], list[Any]]
"""Does jobs, here or on a cluster, and gives their results in order."""


def one_by_one(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    return [job() for job in tqdm(jobs, unit="file", delay=2, leave=False, disable=len(jobs) < 2)]


def on_cluster(address: str, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    require_extra("cluster", "distributed")

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DipError(f"Cannot reach the scheduler {address}: {error}") from None
    with client, warnings.catch_warnings():
        # A job carries its edits, which Dask takes for data that was sent by mistake.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            return client.gather([client.submit(job, pure=False) for job in jobs])
        except KilledWorker as error:
            raise DipError(f"One file stopped several workers in turn: {error}") from None
