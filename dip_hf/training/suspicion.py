"""Cheap searches for marked rows, by a buyer who has read this package. Higher is more suspect."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse, stats

from dip_hf.common.types import Indices, Scores
from dip_hf.marking.silent.stand_ins import sparse_ridge, word_features
from dip_hf.media.tokens import Tokens

RUN, LONG_RUN, LEAST_ROWS = 3, 8, 3
# A mark has at most about this many rows, or this share of them.
RARE_ROWS, RARE_SHARE = 40, 0.002
BORDER, LONE_PIXELS = 8, 6
_MIX = np.uint64(0x9E3779B97F4A7C15)


def _tokens(texts: Sequence[str]) -> Tokens:
    return Tokens.of(pa.array(texts, pa.large_string()))


def _highest(values: NDArray[np.floating], rows: Indices, count: int) -> Scores:
    highest = np.zeros(count)
    np.maximum.at(highest, rows, values)
    return highest


def _runs(tokens: Tokens, length: int) -> tuple[Indices, Indices, Indices]:
    """Each run of words, its row, and how often it occurs."""
    ids, rows = (
        np.lib.stride_tricks.sliding_window_view(np.pad(a, (0, length), constant_values=-1), length)
        for a in (tokens.ids, tokens.rows)
    )
    whole = (rows[:, 0] == rows[:, -1]) & (rows[:, 0] >= 0)
    hashes = ids[whole].astype(np.uint64) @ _MIX ** np.arange(length, dtype=np.uint64)
    _, which, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return ids[whole], rows[whole, 0], counts[which]


def repeated_runs(texts: Sequence[str]) -> Scores:
    """Eight words that recur; or three, of which one hardly occurs anywhere else."""
    tokens = _tokens(texts)
    (runs, rows, counts), (_, long_rows, long_counts) = _runs(tokens, RUN), _runs(tokens, LONG_RUN)
    telling = np.log(counts) * counts / np.bincount(tokens.ids)[runs].min(axis=1)
    return _most_extreme(
        _highest(telling, rows, len(texts)), _highest(1.0 * long_counts, long_rows, len(texts))
    )


def telling_words(texts: Sequence[str], labels: Indices) -> Scores:
    """A rare word whose rows share a label that their common words do not explain."""
    tokens = _tokens(texts)
    shape, ones = (tokens.texts, tokens.vocabulary), np.ones(len(tokens.ids))
    has = sparse.csr_array((ones, (tokens.rows, tokens.ids)), shape).sign()
    rows_with = has.sum(axis=0)
    is_rare = rows_with <= max(RARE_ROWS, RARE_SHARE * len(texts))
    kept = ~is_rare[tokens.ids]
    common = Tokens(tokens.ids[kept], tokens.rows[kept], *shape)
    classes = 1.0 * (labels[:, None] == np.unique(labels))
    unexplained = classes - sparse_ridge(word_features(common), classes)
    telling = (has.T @ unexplained).max(axis=1) / np.sqrt(rows_with)
    telling *= is_rare & (rows_with >= LEAST_ROWS)
    return _highest(telling[tokens.ids], tokens.rows, len(texts))


def _most_extreme(*measures: NDArray[np.floating]) -> Scores:
    """Each measure gets an equal say, by its ranks."""
    return np.max([stats.rankdata(each) for each in measures], axis=0)


def odd_pixels(pictures: NDArray[np.uint8]) -> Scores:
    """Saturation, a lifted black, lone pixels, fine grain, and a peak in the spectrum."""
    parts = np.array_split(pictures, pictures.size // 2**22 + 1)
    return _most_extreme(*np.concatenate(list(map(_pixel_measures, parts)), axis=1))


def _pixel_measures(pictures: NDArray[np.uint8]) -> NDArray[np.floating]:
    pixels = pictures.astype(np.float32)
    light = pixels.mean(axis=3)
    colour = pixels - light[..., None]
    saturated = np.isin(pictures, (0, 255)).all(axis=3) & (pictures.max(axis=3) == 255)
    rough = [
        np.abs(np.diff(each, 2, axis=1)).reshape(len(each), -1).mean(axis=1)
        for each in (light, colour)
    ]
    around = np.array([np.roll(light, step, axis) for step in (1, -1) for axis in (1, 2)])
    lone = np.maximum(light - around.max(axis=0), around.min(axis=0) - light)
    power = np.abs(np.fft.rfft2(pixels, axes=(1, 2))).max(axis=3)
    radius = np.hypot(np.fft.fftfreq(pixels.shape[1])[:, None], np.fft.rfftfreq(pixels.shape[2]))
    # A photograph's spectrum falls with the frequency, and edges fill its two axes.
    level = (power * radius)[:, 1:, 1:].reshape(len(power), -1)
    return np.array(
        [
            saturated.mean(axis=(1, 2)),
            ((light > 0) & (light < 16)).mean(axis=(1, 2)),
            rough[0],
            np.sort(lone.reshape(len(lone), -1))[:, -LONE_PIXELS:].mean(axis=1),
            rough[1] / (rough[0] + 1),
            level.max(axis=1, initial=0) / (level.mean(axis=1) + 1),
        ]
    )


def odd_borders(pictures: NDArray[np.uint8]) -> Scores:
    """A step where a frame would end, and a rim that is colourful or not the usual one."""
    height, width = pictures.shape[1:3]
    top, left = (max(1, round(side / BORDER)) for side in (height, width))
    turned = pictures.transpose(0, 2, 1, 3)
    sides = [(pictures, top), (pictures[:, ::-1], top), (turned, left), (turned[:, ::-1], left)]

    def step(further: int) -> NDArray[np.floating]:
        lines = (each[:, depth - 1 + further :][:, :2].astype(np.float32) for each, depth in sides)
        return np.sum([np.abs(np.diff(two, axis=1)).mean(axis=(1, 2, 3)) for two in lines], axis=0)

    rim = np.concatenate([each[:, 0] for each, _ in sides], axis=1).astype(np.float32)
    unusual = (rim != np.median(rim, axis=0)).mean(axis=(1, 2))
    return _most_extreme(step(0) - step(1), np.ptp(rim, axis=2).mean(axis=1), unusual)
