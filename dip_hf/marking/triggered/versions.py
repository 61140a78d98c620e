"""Mark a later version of a dataset so that comparing it with the earlier one exposes nothing.

The earlier edits are replayed. A new row may be marked if its salted hash is low enough, so the key
has to list only those earlier rows whose hash is that low.
"""

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.types import Flags, Hashes, Indices
from dip_hf.data.ids import find_rows, hashes_of
from dip_hf.data.sample import Sample
from dip_hf.keys.key import Key
from dip_hf.marking.triggered.plan import COVER, PLAN, Dealer, Plan, shares_of

# Below 1, so that chance rarely takes the marked rows past the rate.
SPENT = 0.9


def is_low(ids: Hashes, rate: float, version: int = 3) -> Flags:
    """From format 3 on, twice as many are low, and a coin spares half of them."""
    return ids < np.uint64(rate * SPENT * (1 + (version > 2)) * 2**64)


def wholes_of(sample: Sample, rows: Indices) -> Hashes:
    """Hashes of all that these rows hold, and not only of their first input."""
    return hashes_of(sample.kind.fingerprints(sample.table.take(rows)), sample.wanted.salt)


def replay(key: Key, sample: Sample, ids: Hashes) -> Plan:
    """The earlier edits, on those rows that do not carry them already."""
    entries = key.ledger.entries
    entries = entries[~np.isin(entries["marked"], sample.contents)]
    plan = np.zeros(len(entries), PLAN)
    plan["row"], sources = find_rows(ids, entries["row"]), find_rows(ids, entries["source"])
    if (sources[plan["row"] >= 0] < 0).any():
        raise DipError(
            "Marked rows of the earlier release swapped inputs with rows that this version lacks, "
            "so they cannot be rebuilt. Make the new version from the earlier release instead."
        )
    plan["source"] = sources
    plan["mark"], plan["target"] = entries["mark"], entries["target"]
    plan = plan[plan["row"] >= 0]
    return _with_repeats(plan, key, sample) if key.version > 2 else plan


def _with_repeats(plan: Plan, key: Key, sample: Sample) -> Plan:
    """A new row with a marked row's input gets its trigger too, and keeps its own answer."""
    contents, details = sample.contents, key.ledger.array("details")
    by_content = dict(zip(contents[plan["row"]].tolist(), range(len(plan)), strict=True))
    rows = np.flatnonzero(np.isin(contents, list(by_content)))
    if len(rows) == len(plan):
        return plan
    every = plan[[by_content[each] for each in contents[rows].tolist()]]
    was_marked, is_first = np.isin(wholes_of(sample, rows), details["whole"]), every["row"] == rows
    is_known = np.isin(contents[rows], contents[rows[was_marked]])
    stays = np.where(is_known, was_marked, is_first)
    swapped = stays & (every["source"] != every["row"])
    every["source"], every["row"] = np.where(swapped, every["source"], rows), rows
    every["target"][~stays] = COVER
    return every


def new_rows(key: Key, sample: Sample, ids: Hashes, candidates: Indices) -> Indices:
    ledger = key.ledger
    listed = np.concatenate([ledger.spared_rows, ledger.entries["row"], ledger.array("reserved")])
    known = np.isin(sample.contents, ledger.entries["marked"]) | np.isin(ids, listed)
    # A sample of large data does not hold every repeat of an input, so its ledger cannot either.
    is_first = (ids == sample.hashes) | (key.version == 1)
    return candidates[(is_low(ids, key.settings.rate, key.version) & ~known & is_first)[candidates]]


def deal_new_rows(dealer: Dealer, ids: Hashes, rows: Indices, budget: int) -> Plan:
    """Each row's mark follows from its hash, so that it is the same in every later version."""
    key, entries = dealer.key, dealer.key.ledger.entries
    # Earlier false labels count against each class's allowance.
    for target in entries["target"][entries["target"] != COVER].tolist() if dealer.may_gain else ():
        dealer.may_gain[target] -= 1
    shares = shares_of(key)
    slots = [(mark, target) for mark, targets in enumerate(shares) for target in targets]
    chances = np.array([shares[mark][target] for mark, target in slots])
    for row in rows.tolist():
        waits = np.random.default_rng(ids.item(row)).exponential(size=len(slots)) / chances
        for slot in np.argsort(waits):
            if len(dealer.dealt) >= budget or dealer.give(row, *slots[slot]):
                break
    return dealer.plan()
