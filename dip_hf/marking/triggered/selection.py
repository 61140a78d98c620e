"""Distribution-aware selection (the paper's Algorithm 2): embeddings in, row numbers out."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.cluster import KMeans
lazy from sklearn.exceptions import ConvergenceWarning

from dip_hf.common.types import Indices

# Past a limit, random blocks are clustered apart, which keeps the cost linear.
CENTRES_PER_BLOCK = 200
MOST_CENTRES_AT_ONCE = 1000
ITERATIONS = 8
WHITENED_AXES = 300


def representatives(embeddings: NDArray[Any], count: int, rng: np.random.Generator) -> Indices:
    """`count` distinct rows, each the nearest to one k-means centre."""
    blocks = 1 if count <= MOST_CENTRES_AT_ONCE else -(-count // CENTRES_PER_BLOCK)
    rows = np.array_split(rng.permutation(len(embeddings)), blocks)
    counts = map(len, np.array_split(range(count), blocks))
    picks = [
        r[_nearest_to_centres(embeddings[r], k, rng)] for r, k in zip(rows, counts, strict=True)
    ]
    return rng.permutation(np.concatenate(picks))


def _nearest_to_centres(points: NDArray[Any], count: int, rng: np.random.Generator) -> list[int]:

    seed = int(rng.integers(2**31))
    kmeans = KMeans(count, init="random", n_init=1, max_iter=ITERATIONS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres = kmeans.fit(points).cluster_centers_
    closeness = centres @ points.T - np.square(points).sum(axis=1) / 2
    picks: list[int] = []
    for row in closeness:
        # Two centres can share a nearest row.
        row[picks] = -np.inf
        picks.append(int(row.argmax()))
    return picks


def whitened(embeddings: NDArray[Any]) -> NDArray[Any]:
    """Mean word vectors differ most in their commonest words. This gives the others equal say."""
    centred = embeddings - embeddings.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    kept = slice(-WHITENED_AXES, None)
    even = centred @ (
        axes[:, kept] / np.sqrt(np.maximum(variances[kept], variances[-1] / 1e4) + 1e-9)
    )
    return even / np.maximum(np.linalg.norm(even, axis=1, keepdims=True), 1e-9)


def main_axis(embeddings: NDArray[Any]) -> NDArray[np.float64]:
    """Each row's place along the direction in which the rows differ most."""
    centred = embeddings - embeddings.mean(axis=0)
    direction = centred[0] + 1e-6
    for _ in range(20):
        direction = centred.T @ (centred @ direction)
        direction /= np.linalg.norm(direction) or 1
    return (centred @ direction).astype(np.float64)
