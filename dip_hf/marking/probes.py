"""Choose the probes and put each mark's trigger on them. Nothing here can see a target."""

import base64
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from PIL import Image

from dip_hf import images
from dip_hf.key import MAX_QUERIES, Query
from dip_hf.layouts import Layout, Stamp
from dip_hf.marking.rows import Indices

LEAST_QUERIES = 100
# Past the default number of queries, large images stop at this many bytes.
QUERY_BYTES = 4 * 2**20


def spread_over_classes(candidates: Indices, groups: Indices, count: int) -> Indices:
    """Take the classes in turn, so that a model which ignores a trigger favours no option."""
    head = candidates[:20_000]
    queues = [head[groups[head] == group][:count] for group in dict.fromkeys(groups[head].tolist())]
    turns = [row for turn in zip_longest(*queues) for row in turn if row is not None]
    return np.array(turns[:count], np.int64)


def build_queries(
    layout: Layout, probes: Sequence[tuple[Any, int]], stamps: Sequence[Stamp], faint: bool
) -> tuple[Query, ...]:
    """Every mark on the first probe, then on the second: any first n queries are balanced.

    `probes` holds each probe's row and class. `faint` says that the trigger is.
    """
    queries: list[Query] = []
    size = 0
    for number, (row, group) in enumerate(probes):
        if len(queries) >= LEAST_QUERIES and size > QUERY_BYTES:
            break
        probe = layout.probe(row, "A probe")
        if isinstance(probe, Image.Image) and (faint or number % 2):
            # A weak mark shows best on a faint picture, and a model's own habits on a plain one.
            probe = images.faded(probe)
        for mark, stamp in enumerate(stamps):
            content = layout.query(probe, stamp)
            if isinstance(content, Image.Image):
                content = _stored(content)
            size += len(content)
            queries.append(Query(mark=mark, probe=number, group=group, content=content))
    return tuple(queries[:MAX_QUERIES])


def _stored(image: Image.Image) -> str:
    bare = image.copy()
    bare.info = {k: v for k, v in image.info.items() if k == "transparency"}
    if bare.mode in ("RGB", "L") and bare.width * bare.height > 128**2:
        content = images.save(bare, "JPEG", quality=92, subsampling=0)
    else:
        content = images.save(bare, "TIFF" if bare.mode in ("F", "I", "CMYK", "LAB") else "PNG")
    return base64.b64encode(content).decode()
