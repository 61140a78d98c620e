"""Cut texts, and look at whole columns of them at once."""

import re
import string
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dip_hf.common.types import Flags, Indices

type Letters = NDArray[np.uint8]

_HEADING = r"^\s*(=[^\n]*=|#{1,6} [^\n]{0,200})\s*$"
_PLAIN, _SIGNS_AS_SPACES = (
    bytes(range(256)).lower().translate(bytes.maketrans(spaces.encode(), b" " * len(spaces)))
    for spaces in (string.whitespace, string.whitespace + string.punctuation)
)
_BATCH, _CACHED_BYTES = 8192, 2**19


def opening(text: str, words: int) -> str:
    """The first words of a text. Where there are no spaces, a word is four characters."""
    match = re.match(rf"\s*(?:\S+\s*){{1,{words}}}", text[:1000])
    start = (match[0] if match else "").rstrip()
    return start[: words * (16 if start.isascii() or " " in start.strip() else 4)]


def is_text(dtype: pa.DataType) -> bool:
    return pa.types.is_string(dtype) or pa.types.is_large_string(dtype)


def flags(values: pa.ChunkedArray) -> Flags:
    return pc.fill_null(values, False).to_numpy()


def has_text(column: pa.ChunkedArray) -> Flags:
    return flags(pc.and_(pc.not_equal(column, ""), pc.invert(pc.utf8_is_space(column))))


def is_heading(column: pa.ChunkedArray) -> Flags:
    return flags(pc.match_substring_regex(column, _HEADING))


def lengths(column: pa.ChunkedArray) -> Indices:
    return pc.fill_null(pc.utf8_length(column), 0).to_numpy()


def loosely(column: pa.ChunkedArray) -> Iterator[bytes]:
    """Equal for texts that differ only in case, spacing or ASCII signs."""
    for letters, starts in _folded(column, _SIGNS_AS_SPACES):
        kept = np.flatnonzero(letters != ord(" "))
        yield from _cut(letters.take(kept), kept.searchsorted(starts))


def plainly(column: pa.ChunkedArray) -> Iterator[bytes]:
    """As `singly_spaced` of each text in lower case."""
    for letters, starts in _folded(column, _PLAIN):
        is_space = letters == ord(" ")
        doubled = np.flatnonzero(is_space[:-1] & is_space[1:])
        single = _cut(np.delete(letters, doubled), starts - doubled.searchsorted(starts))
        yield from map(bytes.strip, single)


def singly_spaced(text: bytes) -> bytes:
    """As joining its words would give, without making an object of each."""
    text = text.translate(_PLAIN).strip()
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text


def _folded(column: pa.ChunkedArray, table: bytes) -> Iterator[tuple[Letters, Indices]]:
    """Runs of texts that fit the processor's cache: their bytes, and where each text starts."""
    step = max(1, len(column) * _CACHED_BYTES // max(1, column.nbytes))
    for first in range(0, len(column), step):
        part = column.slice(first, step)
        texts = pc.fill_null(part.cast(pa.large_string()), "").combine_chunks()
        # Only other scripts need Arrow's cases, which are slow.
        if pc.any(others := pc.invert(pc.string_is_ascii(texts))).as_py():
            texts = pc.replace_with_mask(texts, others, pc.utf8_lower(texts.filter(others)))
        _, offsets, content = texts.buffers()
        starts = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
        folded = content[starts[0] : starts[-1]].to_pybytes().translate(table)
        yield np.frombuffer(folded, np.uint8), starts - starts[0]


def _cut(letters: Letters, starts: Indices) -> list[bytes]:
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(letters)]
    return (
        pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers).to_numpy(False).tolist()
    )


def as_utf8(column: pa.ChunkedArray) -> Iterator[bytes]:
    """A missing text is an empty one."""
    parts = (column.slice(start, _BATCH) for start in range(0, len(column), _BATCH))
    texts = (pc.fill_null(part.cast(pa.large_string()), "") for part in parts)
    return chain.from_iterable(part.cast(pa.large_binary()).to_numpy() for part in texts)
