"""Where torch runs."""

import os
from functools import cache
from typing import Any

lazy import torch


def cores() -> int:
    return os.process_cpu_count() or 1


@cache
def device() -> Any:
    """A GPU if there is one, and otherwise this process's share of all the cores."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    # `accelerate launch` sets OMP_NUM_THREADS=1 unasked, which would leave the other cores idle.
    if "ACCELERATE_MIXED_PRECISION" in os.environ and torch.get_num_threads() == 1:
        torch.set_num_threads(max(1, cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    return accelerator or torch.device("cpu")


def half_precision() -> bool:
    """Whether this device computes in bfloat16, which is then several times as fast."""
    if device().type == "cpu":
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return device().type == "cuda" and torch.cuda.is_bf16_supported()
