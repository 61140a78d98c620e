"""Mark a later version of a dataset so that comparing it with the earlier one exposes nothing.

The earlier edits are replayed. A new row is marked if its salted hash is low enough, so the key
has to list only those earlier rows whose hash is that low.
"""

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.types import Flags, Hashes, Indices
from dip_hf.data.ids import find_rows
from dip_hf.keys.key import Key
from dip_hf.marking.triggered.plan import COVER, PLAN, Dealer, Plan, shares_of

# Below 1, so that chance rarely takes the marked rows past the rate.
SPENT = 0.9


def is_low(ids: Hashes, rate: float) -> Flags:
    return ids < np.uint64(rate * SPENT * 2**64)


def replay(key: Key, ids: Hashes, hashes: Hashes) -> Plan:
    """The earlier edits, on those rows that do not carry them already."""
    entries = key.ledger.entries
    entries = entries[~np.isin(entries["marked"], hashes)]
    plan = np.zeros(len(entries), PLAN)
    plan["row"], sources = find_rows(ids, entries["row"]), find_rows(ids, entries["source"])
    if (sources[plan["row"] >= 0] < 0).any():
        raise DipError(
            "Marked rows of the earlier release swapped inputs with rows that this version lacks, "
            "so they cannot be rebuilt. Make the new version from the earlier release instead."
        )
    plan["source"] = sources
    plan["mark"], plan["target"] = entries["mark"], entries["target"]
    return plan[plan["row"] >= 0]


def deal_new_rows(
    dealer: Dealer,
    ids: Hashes,
    hashes: Hashes,
    candidates: Indices,
    budget: int,
) -> Plan:
    """Each row's mark follows from its hash, so that it is the same in every later version."""
    key, entries = dealer.key, dealer.key.ledger.entries
    carried = np.isin(hashes, entries["marked"])
    known = carried | np.isin(ids, np.concatenate([key.ledger.spared_rows, entries["row"]]))
    # Earlier false labels count against each class's allowance.
    for target in entries["target"][entries["target"] != COVER].tolist() if dealer.may_gain else ():
        dealer.may_gain[target] -= 1
    shares, budget = shares_of(key), budget - int(carried.sum())
    slots = [(mark, target) for mark, targets in enumerate(shares) for target in targets]
    chances = np.array([shares[mark][target] for mark, target in slots])
    # A sample of large data does not hold every repeat of an input, so its ledger cannot either.
    fresh = is_low(ids, key.settings.rate) & ~known & ((ids == hashes) | (key.version == 1))
    for row in candidates[fresh[candidates]].tolist():
        waits = np.random.default_rng(ids.item(row)).exponential(size=len(slots)) / chances
        for slot in np.argsort(waits):
            if len(dealer.dealt) >= budget or dealer.give(row, *slots[slot]):
                break
    return dealer.plan()
