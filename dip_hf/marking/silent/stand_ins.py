"""Quick models that predict each row without having seen it. None needs torch or a download.

Each takes features, and targets with one column for each class, or one for a number.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import linalg, sparse
lazy from sklearn.ensemble import RandomForestRegressor

from dip_hf.common.types import Scores
from dip_hf.media.tokens import Tokens

Features = NDArray[np.float32]

FOLDS, STEPS = 5, 15
# A strong penalty on words finds the boundary of the thieves that remember least.
WORD_PENALTY, DENSE_PENALTY = 4.0, 0.002
PATCH, STRIDE, FILTERS, REGIONS = 6, 2, 128, 3
BATCH = 64
TREES, TREE_ROWS = 80, 10_000


def word_features(tokens: Tokens) -> sparse.csr_array:
    """TF-IDF, with rows of length 1."""
    ones, shape = np.ones(len(tokens.ids), np.float32), (tokens.texts, tokens.vocabulary)
    counts = sparse.csr_array((ones, (tokens.rows, tokens.ids)), shape)
    texts_with = np.bincount(counts.indices, minlength=tokens.vocabulary)
    rarity = 1 + np.log((1 + tokens.texts) / (1 + texts_with), dtype=np.float32)
    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    lengths = np.sqrt(counts.power(2).sum(axis=1))
    counts.data /= np.repeat(lengths, np.diff(counts.indptr))
    # A word of one text says nothing about any other.
    return counts[:, texts_with > 1]


def sparse_ridge(features: sparse.csr_array, targets: Scores) -> Scores:
    """Ridge regression by conjugate gradients, for all folds and classes in one product."""
    rows, width = targets.shape
    fold, usual = np.arange(rows) % FOLDS, targets.mean(axis=0)
    trained = np.repeat(fold[:, None] != np.arange(FOLDS), width, axis=1)
    transposed = features.T.tocsr()
    residual = transposed @ (np.tile((targets - usual).astype(np.float32), FOLDS) * trained)
    weights, direction = np.zeros_like(residual), residual.copy()
    error = np.square(residual).sum(axis=0) + 1e-20
    for _ in range(STEPS):
        bent = transposed @ ((features @ direction) * trained) + WORD_PENALTY * direction
        step = error / ((direction * bent).sum(axis=0) + 1e-20)
        weights += step * direction
        residual -= step * bent
        before, error = error, np.square(residual).sum(axis=0) + 1e-20
        direction = residual + error / before * direction
    return usual + (features @ weights).reshape(rows, FOLDS, width)[np.arange(rows), fold]


def dense_ridge(features: Features, targets: Scores) -> Scores:
    """Ridge regression, with each row left out in turn by the closed form."""
    features = features - features.mean(axis=0)
    features /= features.std(axis=0) + np.float32(1e-6)
    usual, (rows, width) = targets.mean(axis=0), features.shape
    gram = (features.T @ features).astype(np.float64)
    gram += (DENSE_PENALTY * rows + width / 10) * np.eye(width)
    whitened = features @ linalg.inv(linalg.cholesky(gram)).astype(np.float32)
    fitted = usual + whitened @ (whitened.T @ (targets - usual).astype(np.float32))
    leverage = np.einsum("ij,ij->i", whitened, whitened)[:, None]
    return targets - (targets - fitted) / (1 - leverage)


def patch_features(pictures: NDArray[np.uint8], rng: np.random.Generator) -> Features:
    """One convolution whose filters are whitened patches of the data (Coates et al., 2011).

    `pictures` is rows x side x side x channels.
    """

    def patches_of(some: NDArray[np.uint8]) -> Features:
        windows = sliding_window_view(some, (PATCH, PATCH), axis=(1, 2))[:, ::STRIDE, ::STRIDE]
        flat = windows.reshape(*windows.shape[:3], -1).astype(np.float32)
        flat -= flat.mean(axis=3, keepdims=True)
        spread = np.einsum("nyxp,nyxp->nyx", flat, flat) / flat.shape[3]
        return np.divide(flat, np.sqrt(spread + 100)[..., None], out=flat)

    examples = patches_of(pictures[rng.permutation(len(pictures))[:500]])
    places, examples = examples.shape[1], examples.reshape(-1, examples.shape[3])
    variances, axes = linalg.eigh(examples.T @ examples / len(examples))
    whitening = axes / np.sqrt(np.abs(variances) + 0.1) @ axes.T
    sizes = np.linalg.norm(examples, axis=1).astype(np.float64) + 1e-9
    chosen = whitening @ examples[rng.choice(len(examples), FILTERS, p=sizes / sizes.sum())].T
    filters = (whitening @ (chosen / (np.linalg.norm(chosen, axis=0) + 1e-9))).astype(np.float32)
    along = np.arange(places) * REGIONS // places == np.arange(REGIONS)[:, None]
    regions = np.kron(along, along).astype(np.float32)

    def described(some: NDArray[np.uint8]) -> Features:
        patches = patches_of(some).reshape(-1, len(filters))
        responses = (patches @ filters).reshape(len(some), -1, FILTERS)
        signed = regions @ responses
        size = regions @ np.abs(responses, out=responses)
        pooled = np.concatenate([size + signed, size - signed], axis=1)
        return np.sqrt(np.abs(pooled)).reshape(len(some), -1)

    starts = range(0, len(pictures), BATCH)
    return np.concatenate([described(pictures[at : at + BATCH]) for at in starts])


def forest(features: Features, targets: Scores, rng: np.random.Generator) -> Scores:
    """The out-of-bag predictions of a random forest."""
    model = RandomForestRegressor(
        TREES,
        max_features=0.33,
        max_samples=min(len(features), TREE_ROWS),
        min_samples_leaf=2,
        oob_score=True,
        n_jobs=-1,
        random_state=int(rng.integers(2**31)),
    )
    model.fit(features, targets if targets.shape[1] > 1 else targets[:, 0])
    return model.oob_prediction_.reshape(targets.shape)
