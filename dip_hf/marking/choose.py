"""Put the candidate rows in the order in which marks should take them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dip_hf import selection
from dip_hf.encoders import embed_all, load_encoder
from dip_hf.errors import DipError
from dip_hf.marking.rows import Indices, Rows

# Rows embedded for each row chosen, and in all. Word vectors are cheap enough for a large pool.
POOL = {"word vectors": (50, 40_000), "model": (10, 10_000)}
LEAST_POOL_PER_CENTRE = 10
LEAST_WHITENED = 2000
BATCH = {"text": 4096, "image": 256}


@dataclass(frozen=True)
class Pool:
    """A random sample of the candidates, embedded. Several keys can share it."""

    rows: Indices
    embeddings: NDArray[np.float32]
    whiten: bool = False

    def axis(self, rows: Indices) -> NDArray[np.float64]:
        """The place of each row on the pool's main axis. Rows outside the pool go last."""
        places = dict(zip(self.rows.tolist(), selection.main_axis(self.embeddings), strict=True))
        return np.array([places.get(row, np.inf) for row in rows.tolist()])


def embed_pool(rows: Rows, shuffled: Indices, budget: int, encoder: Any) -> Pool:
    modality = rows.columns.layout.modality
    given = not (encoder is None or isinstance(encoder, str) or callable(encoder))
    cheap = given or (encoder is None and modality == "text")
    per_row, most = POOL["word vectors" if cheap else "model"]
    pool = shuffled[: min(per_row * budget, most)]
    if given:
        matrix = np.asarray(encoder)
        if matrix.ndim != 2 or len(matrix) != len(rows) or not np.isfinite(matrix[pool]).all():
            raise DipError(
                f"Embeddings must be finite, with one row for each of the {len(rows):,} rows; "
                f"these have the shape {matrix.shape}."
            )
        return Pool(pool, matrix[pool].astype(np.float32))
    encode = encoder if callable(encoder) else load_encoder(encoder, modality)
    size = BATCH[modality]
    batches = [partial(rows.items, pool[at : at + size]) for at in range(0, len(pool), size)]
    return Pool(pool, embed_all(encode, batches), cheap and len(pool) >= LEAST_WHITENED)


def representatives_first(
    pool: Pool, shuffled: Indices, budget: int, rng: np.random.Generator
) -> Indices:
    """The k-means choice, then the rest of the pool, then all other candidates."""
    usable = np.isin(pool.rows, shuffled)
    rows = pool.rows[usable]
    whole = len(rows) == len(shuffled) and budget <= selection.MOST_CENTRES_AT_ONCE
    count = min(budget, len(rows) if whole else max(1, len(rows) // LEAST_POOL_PER_CENTRE + 1))
    points = selection.whitened(pool.embeddings[usable]) if pool.whiten else pool.embeddings[usable]
    chosen = rows[selection.representatives(points, count, rng)]
    rest = rng.permutation(rows[~np.isin(rows, chosen)])
    return np.concatenate([chosen, rest, shuffled[~np.isin(shuffled, rows)]])
