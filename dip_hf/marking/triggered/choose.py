"""Put the candidate rows in the order in which marks should take them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Indices
from dip_hf.data.sample import Sample
from dip_hf.marking.embedding import embed, is_array
from dip_hf.marking.triggered import selection

# Rows embedded for each row chosen, and in all. Word vectors are cheap enough for a large pool.
POOL = {"word vectors": (50, 40_000), "model": (10, 10_000)}
LEAST_POOL_PER_CENTRE = 10
LEAST_WHITENED = 2000


@dataclass(frozen=True)
class Embedded:
    """A random sample of the candidates, embedded. Several keys can share it."""

    rows: Indices
    embeddings: NDArray[np.float32]
    whiten: bool = False

    def axis(self, rows: Indices) -> NDArray[np.float64]:
        """The place of each row on the pool's main axis. Rows outside the pool go last."""
        places = dict(zip(self.rows.tolist(), selection.main_axis(self.embeddings), strict=True))
        return np.array([places.get(row, np.inf) for row in rows.tolist()])


def embed_some(sample: Sample, shuffled: Indices, budget: int, encoder: object) -> Embedded:
    cheap = is_array(encoder) or (encoder is None and sample.kind.medium == "text")
    per_row, most = POOL["word vectors" if cheap else "model"]
    pool = shuffled[: min(per_row * budget, most)]
    whiten = cheap and not is_array(encoder) and len(pool) >= LEAST_WHITENED
    return Embedded(pool, embed(sample, pool, encoder), whiten)


def representatives_first(
    pool: Embedded, shuffled: Indices, budget: int, rng: np.random.Generator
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
