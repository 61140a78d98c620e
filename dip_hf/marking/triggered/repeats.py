"""Rows whose input stands elsewhere too. Marked, they would show their trigger beside the copy."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.marking.sampled import repeated_in


def without_repeats(source: Source, sample: Sample) -> Sample:
    """The same sample, in which no such row is eligible."""
    kind, hashes = sample.carrier, sample.contents
    repeated = repeated_in(source, sample)
    seconds = (sample.table.select([name]) for name in kind.inputs[1:])
    elsewhere = (
        t.select([n]) for t in source.other_splits() for n in kind.inputs if n in t.schema.names
    )
    wanted, like = sample.wanted, sample.table[kind.inputs[0]].type
    for table in chain(seconds, elsewhere):
        if pa.types.is_nested(table.schema.types[0]) == pa.types.is_nested(like):
            repeated |= np.isin(hashes, wanted.contents(table.rename_columns([kind.inputs[0]])))
    return replace(sample, eligible=~repeated & sample.eligible)
