"""What a row is still known by once it was edited, or its image was saved again."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from dip_hf.common.errors import DipError
from dip_hf.common.types import Cell, Hashes, Scores
from dip_hf.common.words import any_words
from dip_hf.keys.ledger import SKETCH, SKETCH_SIDE
from dip_hf.kinds.cells import cells_of, is_file
from dip_hf.media import images

END_WORDS = 6
BATCH = 1000


def ends_of(texts: Sequence[str], salt: int) -> Hashes:
    """For each text, hashes of its first and of its last words. A short text has 0."""

    def ends(text: str) -> list[int]:
        parts = any_words(text[:200])[:END_WORDS], any_words(text[-200:])[-END_WORDS:]
        hashed = (xxhash.xxh3_64_intdigest(" ".join(words).encode(), salt) for words in parts)
        return [each * (len(words) == END_WORDS) for each, words in zip(hashed, parts, strict=True)]

    return np.array(list(map(ends, texts)), np.uint64).reshape(-1, 2)


def sketch_of(cell: Cell) -> NDArray[np.uint8]:
    picture = images.to_rgb(images.picture_in(cell, "An image", 4 * SKETCH_SIDE))
    return np.asarray(picture.resize((SKETCH_SIDE, SKETCH_SIDE))).ravel()


def sketches_in(column: pa.ChunkedArray) -> Iterator[NDArray[np.uint8]]:
    """A batch at a time. What is no readable image is far from every other."""

    def sketch(cell: Cell) -> NDArray[np.uint8]:
        try:
            return sketch_of(cell) if is_file(cell) else _NO_IMAGE
        except DipError:
            return _NO_IMAGE

    for start in range(0, len(column), BATCH):
        yield np.array(list(map(sketch, cells_of(column.slice(start, BATCH), 16))))


_NO_IMAGE = np.resize(np.array([0, 255], np.uint8), SKETCH.shape)


def distances(ours: NDArray[np.uint8], theirs: NDArray[np.uint8]) -> Scores:
    """Ours x theirs: the root mean square of the differences, in levels of 255."""
    a, b = (each.astype(np.float32) - 128 for each in (ours, theirs))
    squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(np.maximum(squares, 0) / a.shape[1])
