"""Embeddings of rows, from the user's array or function, or from a model."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices
from dip_hf.data.sample import Sample
from dip_hf.media.encoders import embed_all, load_encoder

BATCH = {"text": 4096, "image": 256, "record": 4096}


def is_array(encoder: object) -> bool:
    return not (encoder is None or isinstance(encoder, str) or callable(encoder))


def embed(sample: Sample, rows: Indices, encoder: Any) -> NDArray[np.float32]:
    if is_array(encoder):
        matrix, numbers = np.asarray(encoder), sample.numbers[rows]
        if (
            matrix.ndim != 2
            or len(matrix) != sample.total
            or not np.isfinite(matrix[numbers]).all()
        ):
            raise DipError(
                f"Embeddings must be finite, with one row for each of the {sample.total:,} rows; "
                f"these have the shape {matrix.shape}."
            )
        return matrix[numbers].astype(np.float32)
    medium = sample.kind.medium
    if medium == "record" and not callable(encoder):
        raise DipError("The encoder of a table must be a function, or an array of embeddings.")
    encode, size = encoder if callable(encoder) else load_encoder(encoder, medium), BATCH[medium]
    starts = range(0, len(rows), size)
    return embed_all(encode, [partial(sample.items, rows[at : at + size]) for at in starts])
