"""Name the buyer whose copy a model trained on, or a leaked file came from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dip_hf.audit.evidence import Evidence
from dip_hf.audit.looks import digest_of, looks_with, note_audit
from dip_hf.audit.report import Report
from dip_hf.audit.verification import counted, transcript_of
from dip_hf.common.errors import DipError, check_count, printable
from dip_hf.data.formats.reading import Reading
from dip_hf.data.opening import as_source
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.keys.register import Copies, as_copies
from dip_hf.release.leaks import tested
from dip_hf.suspects.base import Suspect
from dip_hf.suspects.choice import as_suspect
from dip_hf.suspects.recorded import Recorded


@dataclass(frozen=True)
class Lead:
    buyer: str
    verdict: str
    p_value: float
    """Corrected for the number of buyers."""
    rows_found: int | None = None
    """In a leaked file, how many of this buyer's marked rows there are."""
    evidence: Evidence | None = field(default=None, repr=False, compare=False)
    """Of a model's answers. Saved, it discloses this buyer's key."""
    report: Report | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {n: value for n, value in vars(self).items() if n not in ("evidence", "report")}


@dataclass(frozen=True)
class Trace:
    leads: tuple[Lead, ...]

    @property
    def buyers(self) -> list[str]:
        """Usually one or none; several if copies were merged."""
        return [lead.buyer for lead in self.leads if lead.verdict == "detected"]

    def to_dict(self) -> dict[str, Any]:
        return {"buyers": self.buyers, "leads": [lead.to_dict() for lead in self.leads]}

    def __str__(self) -> str:
        found = f"Traced to {', '.join(self.buyers)}." if self.buyers else "Traced to no buyer."
        lines = [f"{found} The p-values are corrected for {len(self.leads)} buyers."]
        width = max(len(lead.buyer) for lead in self.leads)
        for lead in self.leads:
            rows = "" if lead.rows_found is None else f", {lead.rows_found} marked rows found"
            lines.append(f"  {lead.buyer:<{width}}  {lead.verdict}, p = {lead.p_value:.2g}{rows}")
        return printable("\n".join(lines))


def _alike(copies: Copies, *, in_a_file: bool) -> Iterable[list[tuple[str, Key]]]:
    """Keys that share their queries, or the hashes of their rows."""
    alike = defaultdict(list)
    for buyer, key in ((buyer, key) for buyer, keys in copies.items() for key in keys):
        by_salt = in_a_file and key.version > 2 and not key.blueprint.pool
        shared = (
            (key.salt, key.kind)
            if by_salt
            else key.blueprint.digest
            if key.blueprint.pool
            else key.commitment
        )
        alike[shared].append((buyer, key))
    return alike.values()


def _leads_in_file(copies: Copies, source: Source, looks: int | None) -> Iterator[Lead]:
    for alike in _alike(copies, in_a_file=True):
        for (buyer, key), found in zip(
            alike, tested(source, [key for _, key in alike]), strict=True
        ):
            digest = digest_of("file", *found)
            tried = looks * len(copies) if looks else looks_with(key, digest, len(copies))
            p_value = min(1.0, found.p_value * tried * key.settings.parts)
            verdict = "detected" if p_value <= key.alpha else "no evidence"
            note_audit(key, digest, len(copies), suspect="a file", verdict=verdict)
            yield Lead(buyer, verdict, p_value, found.rows)


def _recorded_for(alike: list[tuple[str, Key]], answers: Recorded) -> tuple[Key, Recorded]:
    for _, key in alike:
        if (own := answers.of_key(key.commitment)).records:
            return key, own
    raise DipError(f"{answers.path} has no answers, with their ids, for the key of {alike[0][0]}.")


def _leads_in_model(
    copies: Copies, suspect: Suspect, looks: int | None, **audit: Any
) -> Iterator[Lead]:
    for alike in _alike(copies, in_a_file=False):
        asked = (
            _recorded_for(alike, suspect)
            if isinstance(suspect, Recorded)
            else (alike[0][1], suspect)
        )
        told = transcript_of(*asked, **audit)
        for buyer, key in alike:
            report = counted(key, told, looks, len(copies))
            yield Lead(
                buyer, report.verdict, report.p_value, None, Evidence.of(key, report), report
            )


def trace(
    keys: Any, suspect: Any = None, *, leak: Any = None, looks: int | None = None, **audit: Any
) -> Trace:
    """Test every buyer's key against a suspect, or against a `leak`: a path or a dataset.

    `keys` is their folder, or a dict by buyer. `audit` holds further keywords of `verify`.
    """
    check_count("looks", 1 if looks is None else looks)
    if not (copies := as_copies(keys)) or (suspect is None) == (leak is None):
        raise DipError("Tracing needs the buyers' keys, and either a suspect or a leaked file.")
    if leak is not None:
        leads = _leads_in_file(copies, as_source(leak, Reading(needs_labels=False)), looks)
    else:
        leads = _leads_in_model(copies, as_suspect(suspect), looks, **audit)
    best: dict[str, Lead] = {}
    for lead in sorted(leads, key=lambda lead: lead.p_value):
        best.setdefault(lead.buyer, lead)
    return Trace(tuple(best.values()))
