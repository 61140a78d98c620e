"""Whole columns of text as numbered words, without a model or a download."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.types import Indices

# Chinese and Japanese have no spaces, so each of their characters is a word.
TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[^\w\s]")


@dataclass(frozen=True)
class Tokens:
    """The words and signs of many texts, in lower case and in their order."""

    ids: Indices
    rows: Indices
    """The text that each one stands in."""
    texts: int
    vocabulary: int

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        """Python splits only each distinct run of characters, and Arrow does the rest."""
        runs = pc.utf8_split_whitespace(pc.utf8_lower(texts))
        coded = pc.dictionary_encode(runs.flatten())
        split = pa.array(map(TOKEN.findall, coded.dictionary.to_pylist()), pa.list_(pa.string()))
        words = pc.dictionary_encode(split.flatten())
        of_runs = pa.LargeListArray.from_arrays(split.offsets, words.indices).take(coded.indices)
        rows = pc.list_parent_indices(runs).take(pc.list_parent_indices(of_runs))
        ids = of_runs.flatten().to_numpy().astype(np.int64)
        return cls(ids, rows.to_numpy(), len(texts), len(words.dictionary))
