"""Do jobs on Dask's distributed scheduler, which gives a lost worker's job to another."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from dip_hf.errors import DipError, require_extra

CONNECT_SECONDS = 15


def on_cluster(address: str, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    require_extra("cluster", "distributed")
    from distributed import Client, KilledWorker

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
