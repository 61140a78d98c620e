"""Name the buyer whose copy a model trained on, or a leaked file came from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dip_hf.audit.fit import answered_of
from dip_hf.audit.scoring import folds_for, score
from dip_hf.audit.verification import verify
from dip_hf.common.errors import DipError, check_count, printable
from dip_hf.data.opening import as_source
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.keys.pool import Pool
from dip_hf.release.matching import as_shipped, find_marked, rows_of
from dip_hf.stats.exact import combine, exact_fold, to_grid
from dip_hf.suspects.base import Suspect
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


def _labels_in_file(rows: Sample, key: Key) -> tuple[float, int]:
    """Test the labels of the rows that carry a majority target, as if they were answers."""
    task, options = key.blueprint.task, key.blueprint.options
    entries, places = find_marked(rows.hashes, key)
    seen = rows.carrier.read_targets(rows.table.take(places), task, entries["target"])
    major = int(np.argmax(task.proportions)) if task.width > 1 else 0
    counted = entries["target"] == np.array(key.written)[entries["mark"], major]
    counts = np.zeros((key.marks, len(task.outcomes.names) + 1))
    np.add.at(counts, (entries["mark"][counted], seen[counted]), 1)
    # A regression mark draws one option, which stands for all of its targets.
    drawn_place = major if len(task.draw_shares) > 1 else 0
    columns = [task.written([option])[major - drawn_place] for option in options]
    drawn = [[targets[drawn_place]] for targets in key.targets]
    return exact_fold(to_grid(counts[:, columns]), drawn, [1]).p_value, len(entries)


def _pool_in_file(rows: Sample, key: Key, pool: Pool) -> tuple[float, int]:
    """Test which pool rows the file has, as if that were a model's fit."""
    shipped = as_shipped(rows, key, pool)
    answered = answered_of({"presence": shipped}, np.arange(len(shipped)), key.blueprint.group)
    folds = folds_for(key, answered)
    return combine(folds.values()), int(np.count_nonzero(shipped[~key.drawn]))


def _leads_in_file(keys: Mapping[str, Key], source: Source, looks: int) -> Iterator[Lead]:
    for alike in _by_blueprint(keys):
        rows = rows_of(source, alike[0][1])
        for buyer, key in alike:
            pool = key.blueprint.pool
            p_value, found = _pool_in_file(rows, key, pool) if pool else _labels_in_file(rows, key)
            p_value = min(1.0, p_value * looks)
            verdict = "detected" if p_value <= key.settings.alpha else "no evidence"
            yield Lead(buyer, verdict, p_value, found)


def _leads_in_model(keys: Mapping[str, Key], suspect: Suspect, **audit: Any) -> Iterator[Lead]:
    for alike in _by_blueprint(keys):
        transcript = verify(alike[0][1], suspect, **audit).transcript
        for buyer, key in alike:
            report = score(key, transcript)
            yield Lead(buyer, report.verdict, report.p_value)


def _by_blueprint(keys: Mapping[str, Key]) -> Iterable[list[tuple[str, Key]]]:
    """Silent keys with one pool share their queries, so a suspect or a file is read once."""
    alike = defaultdict(list)
    for buyer, key in keys.items():
        alike[key.blueprint.digest if key.blueprint.pool else (buyer,)].append((buyer, key))
    return alike.values()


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
        leads = _leads_in_file(keys, as_source(leak), looks)
    else:
        leads = _leads_in_model(keys, as_suspect(suspect), looks=looks, **audit)
    return Trace(tuple(sorted(leads, key=lambda lead: lead.p_value)))
