"""Find repeated rows as data pipelines do. The first of each group is never flagged."""

import imagehash
import numpy as np
import xxhash
from datasketch import MinHash, MinHashLSH

from dip_hf.common.types import Flags
from dip_hf.data.ids import earlier_repeats, hashes_of
from dip_hf.training.examples import Inputs, as_pictures

# The usual web-corpus setting: texts that share about three quarters of their shingles collide.
BANDS, HASHES_PER_BAND, SHINGLE_WORDS = 14, 8, 3
MOST_DIFFERING_BITS = 4


def exact(inputs: Inputs) -> Flags:
    texts = inputs.dtype == object
    hashes = hashes_of((ascii(each).encode() if texts else each.tobytes() for each in inputs), 0)
    return earlier_repeats(hashes) > 0


def near(inputs: Inputs) -> Flags:
    return _near_texts(inputs) if inputs.dtype == object else _near_pictures(inputs)


def _shingles(text: str | tuple[str, ...]) -> list[bytes]:
    words = (text if isinstance(text, str) else " ".join(text)).lower().split()
    starts = range(max(1, len(words) - SHINGLE_WORDS + 1))
    return [" ".join(words[at : at + SHINGLE_WORDS]).encode() for at in starts]


def _near_texts(texts: Inputs) -> Flags:
    size, repeated = BANDS * HASHES_PER_BAND, np.zeros(len(texts), bool)
    seen = MinHashLSH(num_perm=size, params=(BANDS, HASHES_PER_BAND))
    sketches = MinHash.generator(
        map(_shingles, texts), num_perm=size, hashfunc=xxhash.xxh32_intdigest
    )
    for row, sketch in enumerate(sketches):
        repeated[row] = bool(seen.query(sketch))
        seen.insert(row, sketch)
    return repeated


def _near_pictures(pictures: Inputs) -> Flags:
    bits = np.array([imagehash.phash(picture).hash.ravel() for picture in as_pictures(pictures)])
    hashes = np.packbits(bits, axis=1).view(np.uint64).ravel()
    differing = (np.bitwise_count(hashes[:row] ^ each) for row, each in enumerate(hashes))
    return np.array([(counts <= MOST_DIFFERING_BITS).any() for counts in differing], bool)
