"""Name the buyer whose copy a model trained on, or a leaked file came from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dip_hf.audit.verification import verify
from dip_hf.common.errors import DipError, check_count, printable
from dip_hf.data.opening import as_source
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.release.matching import find_marked, rows_of
from dip_hf.stats.exact import exact_fold, to_grid
from dip_hf.suspects.choice import as_suspect


@dataclass(frozen=True)
class Lead:
    buyer: str
    verdict: str
    p_value: float
    """Corrected for the number of keys."""
    rows_found: int | None = None
    """In a leaked file, how many of this buyer's marked rows there are."""


@dataclass(frozen=True)
class Trace:
    leads: tuple[Lead, ...]

    @property
    def buyers(self) -> list[str]:
        """Usually one or none; several if copies were merged."""
        return [lead.buyer for lead in self.leads if lead.verdict == "detected"]

    def to_dict(self) -> dict[str, Any]:
        return {"buyers": self.buyers, "leads": [asdict(lead) for lead in self.leads]}

    def __str__(self) -> str:
        found = f"Traced to {', '.join(self.buyers)}." if self.buyers else "Traced to no buyer."
        lines = [f"{found} The p-values are corrected for {len(self.leads)} keys."]
        width = max(len(lead.buyer) for lead in self.leads)
        for lead in self.leads:
            rows = "" if lead.rows_found is None else f", {lead.rows_found} marked rows found"
            lines.append(f"  {lead.buyer:<{width}}  {lead.verdict}, p = {lead.p_value:.2g}{rows}")
        return printable("\n".join(lines))


def _lead_in_file(buyer: str, key: Key, source: Source, looks: int) -> Lead:
    """Test the labels of the rows that carry a majority target, as if they were answers."""
    rows, task, options = rows_of(source, key), key.blueprint.task, key.blueprint.options
    entries, places = find_marked(rows.hashes, key)
    seen = rows.kind.read_targets(rows.table.take(places), task, entries["target"])
    major = int(np.argmax(task.proportions)) if task.width > 1 else 0
    counted = entries["target"] == np.array(key.written)[entries["mark"], major]
    counts = np.zeros((key.marks, len(task.outcomes.names) + 1))
    np.add.at(counts, (entries["mark"][counted], seen[counted]), 1)
    # A regression mark draws one option, which stands for all of its targets.
    drawn_place = major if len(task.draw_shares) > 1 else 0
    columns = [task.written([option])[major - drawn_place] for option in options]
    drawn = [[targets[drawn_place]] for targets in key.targets]
    p_value = min(1.0, exact_fold(to_grid(counts[:, columns]), drawn, [1]).p_value * looks)
    verdict = "detected" if p_value <= key.settings.alpha else "no evidence"
    return Lead(buyer, verdict, p_value, len(entries))


def trace(
    keys: Mapping[str, Key], suspect: Any = None, *, leak: Any = None, looks: int = 1, **audit: Any
) -> Trace:
    """Test every buyer's key against a suspect, or against a `leak`: a path or a dataset.

    `audit` holds further keywords of `verify`.
    """
    check_count("looks", looks)
    if not keys or (suspect is None) == (leak is None):
        raise DipError("Tracing needs the buyers' keys, and either a suspect or a leaked file.")
    looks *= len(keys)
    if leak is not None:
        source = as_source(leak)
        leads = [_lead_in_file(buyer, key, source, looks) for buyer, key in keys.items()]
    else:
        suspect = as_suspect(suspect)
        reports = {name: verify(key, suspect, looks=looks, **audit) for name, key in keys.items()}
        leads = [Lead(name, report.verdict, report.p_value) for name, report in reports.items()]
    return Trace(tuple(sorted(leads, key=lambda lead: lead.p_value)))
