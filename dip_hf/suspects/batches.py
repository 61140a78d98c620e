"""Batches whose answers equal those to single inputs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import torch

Encoded = Mapping[str, list[int]]


def padded(
    rows: Sequence[Encoded], filler: int | None, side: str, device: Any
) -> Iterator[tuple[list[int], dict[str, Any]]]:
    """The places of some rows, and their tensors. Without a `filler`, rows of one length."""

    def length(place: int) -> int:
        return len(rows[place]["input_ids"]) if filler is None else 0

    for _, alike in groupby(sorted(range(len(rows)), key=length), length):
        places = list(alike)
        yield (
            places,
            {
                name: torch.nn.utils.rnn.pad_sequence(
                    [torch.tensor(rows[place][name]) for place in places],
                    batch_first=True,
                    padding_value=(filler or 0) if name == "input_ids" else 0,
                    padding_side=side,
                ).to(device)
                for name in rows[0]
            },
        )
