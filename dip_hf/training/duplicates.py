"""Find repeated rows as data pipelines do. The first of each group is never flagged."""

from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray
from PIL import Image
from scipy.fft import dctn

# The usual web-corpus setting: texts that share about three quarters of their shingles collide.
BANDS, HASHES_PER_BAND, SHINGLE_WORDS = 14, 8, 3
# Images whose 64-bit perceptual hashes differ in up to about four bits collide.
BITS_PER_BAND = 32


def _repeats(keys: NDArray[Any]) -> NDArray[np.bool_]:
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def _hashes(parts: Any) -> NDArray[np.uint64]:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, parts), np.uint64)


def exact(inputs: NDArray[Any]) -> NDArray[np.bool_]:
    texts = inputs.dtype == object
    return _repeats(_hashes(ascii(each).encode() if texts else each.tobytes() for each in inputs))


def near(inputs: NDArray[Any], rng: np.random.Generator) -> NDArray[np.bool_]:
    bands = _minhash_bands if inputs.dtype == object else _perceptual_bands
    return np.logical_or.reduce([_repeats(band) for band in bands(inputs, rng)])


def _minhash_bands(texts: NDArray[Any], rng: np.random.Generator) -> list[NDArray[np.uint64]]:
    def shingles(text: Any) -> NDArray[np.uint64]:
        words = (text if isinstance(text, str) else " ".join(text)).lower().split()
        starts = range(max(1, len(words) - SHINGLE_WORDS + 1))
        return _hashes(" ".join(words[at : at + SHINGLE_WORDS]).encode() for at in starts)

    rows = list(map(shingles, texts))
    hashes, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows[:-1])])
    odd = rng.integers(2**64, size=(BANDS, HASHES_PER_BAND), dtype=np.uint64) | np.uint64(1)
    return [np.sum([np.minimum.reduceat(hashes * k, starts) for k in band], axis=0) for band in odd]


def _perceptual_bands(pictures: NDArray[Any], rng: np.random.Generator) -> list[NDArray[Any]]:
    grey = pictures.mean(axis=3, dtype=np.float32)
    squares = np.array([np.asarray(Image.fromarray(each).resize((32, 32))) for each in grey])
    low = dctn(squares, axes=(1, 2))[:, :8, :8].reshape(-1, 64)
    bits = low > np.median(low, axis=1, keepdims=True)
    powers = 1 << np.arange(BITS_PER_BAND)
    return [bits[:, rng.permutation(64)[:BITS_PER_BAND]] @ powers for _ in range(BANDS)]
