"""Row counts on a dataset's card. `load_dataset` refuses data that has fewer rows than they say."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from dip_hf.common.types import Indices
from dip_hf.data.files import Writer

_NAMES = ("README.md", "dataset_infos.json", "dataset_info.json")
_COUNT = re.compile(rb"(train(?:(?!name\b).){0,200}?num_examples\W+)(\d+)", re.DOTALL)


def recounted(
    root: Path, files: Iterable[Path], counts: Mapping[Path, tuple[int, int]]
) -> dict[Path, Writer]:
    """Writers for the cards. `counts` has each training file's rows, and how many are withheld."""
    # A count on a card may be that of one file, one folder or all the data.
    sums: dict[Path, Indices] = defaultdict(lambda: np.zeros(2, np.int64))
    for file, both in counts.items():
        for place in (file, *file.parents):
            sums[place] += both
    new = {int(rows): int(rows - lost) for rows, lost in sums.values() if lost}
    cards = [file for file in files if file.name in _NAMES and new]
    return {card: partial(_write, (root / card).read_bytes(), new) for card in cards}


def _write(card: bytes, new: Mapping[int, int], destination: Path) -> None:
    def recount(found: re.Match[bytes]) -> bytes:
        return b"%b%d" % (found[1], new.get(int(found[2]), int(found[2])))

    destination.write_bytes(_COUNT.sub(recount, card))
