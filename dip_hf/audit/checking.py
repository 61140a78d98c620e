"""A sceptic's check of an evidence bundle: what it proves, and what it merely claims."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dip_hf.audit.choices import ADDED
from dip_hf.audit.report import Report
from dip_hf.audit.stamps import Stamp, digest_of_files
from dip_hf.audit.transcript import added_settings
from dip_hf.common.errors import DipError
from dip_hf.keys.key import Key
from dip_hf.tasks.base import ClassMap

LONGEST_QUOTE = 300


class Claims(NamedTuple):
    commitment: str
    time: str
    verdict: str
    p_value: float
    stamps: tuple[Stamp, ...]


@dataclass(frozen=True)
class Known:
    """What the checker has from others than the owner."""

    commitment: str | None = None
    nonce: str | None = None
    authority: str | os.PathLike[str] | None = None
    """The root certificate of a timestamp authority."""
    files: str | os.PathLike[str] | None = None
    """The release as it was delivered."""
    prompt_template: str | None = None
    class_map: ClassMap | None = None
    system_prompt: str | None = None
    body: Mapping[str, Any] | None = None
    """Giving any of these four accepts that the owner did not tailor it."""


@dataclass
class Check:
    report: Report
    is_replayed: bool
    problems: list[str] = field(default_factory=list)
    proved: list[str] = field(default_factory=list)
    claimed: list[str] = field(default_factory=list)

    @property
    def holds(self) -> bool:
        return not self.problems

    def require(self, holds: object, proved: str, problem: str) -> None:
        (self.proved if holds else self.problems).append(proved if holds else problem)

    def to_dict(self) -> dict[str, Any]:
        lists = {name: getattr(self, name) for name in ("holds", "problems", "proved", "claimed")}
        return lists | {"replayed": self.is_replayed} | self.report.to_dict()

    def __str__(self) -> str:
        parts = {"Wrong": self.problems, "Proved": self.proved, "Only claimed": self.claimed}
        return "\n".join(
            [
                "The bundle holds up." if self.holds else "The bundle does NOT hold up.",
                *("\n- ".join([f"\n{title}:", *lines]) for title, lines in parts.items() if lines),
                "\nAsked again, live:" if self.is_replayed else "\nFrom the saved answers:",
                str(self.report)
                if self.holds
                else f"  p = {self.report.p_value:.2g}, which counts for nothing.",
            ]
        )


def _quoted(value: object) -> str:
    return repr(value)[:LONGEST_QUOTE]


def checked(key: Key, claims: Claims, saved: Report, live: Report | None, known: Known) -> Check:
    check = Check(live or saved, live is not None)
    _commitment(check, key, claims, known)
    _nonce(check, key, known.nonce)
    check.require(
        saved.verdict == claims.verdict
        and math.isclose(saved.p_value, claims.p_value, rel_tol=1e-6),
        f"The saved answers give {saved.verdict!r} with p = {saved.p_value:.2g}.",
        f"The bundle claims {_quoted(claims.verdict)} with p = {claims.p_value:.2g}, and its "
        f"answers give {saved.verdict!r} with p = {saved.p_value:.2g}, at alpha = {saved.alpha:g}.",
    )
    _choices(check, known)
    for stamp in claims.stamps:
        _stamp(check, key, stamp, known)
    if (known.authority or known.files) and not claims.stamps:
        check.problems.append("The bundle has no timestamp.")
    elif known.files:
        check.require(
            digest_of_files(Path(known.files))
            in {stamp.statement.files for stamp in claims.stamps},
            "The files are those that a timestamp names.",
            "The files are not those that a timestamp names.",
        )
    if live:
        check.require(
            live.verdict == claims.verdict,
            f"The live suspect, {live.suspect}, gives {live.verdict!r} too.",
            f"The live suspect gives {live.verdict!r}, not {_quoted(claims.verdict)}.",
        )
    told = saved.transcript
    check.claimed += [
        f"The saved answers came from {_quoted(told.suspect)} at {_quoted(claims.time)}."
        + " Name the suspect, to ask it again." * (live is None),
        f"The owner made {told.looks} audit{'s' * (told.looks != 1)} with this key, and no more.",
        *(f"The {what} is {_quoted(name)}." for what, name in saved.names.items() if name),
    ]
    return check


def _commitment(check: Check, key: Key, claims: Claims, known: Known) -> None:
    check.require(
        claims.commitment == key.commitment,
        "The draw follows from the secret, and the key gives the commitment in the bundle.",
        "The key does not give the commitment that the bundle states.",
    )
    if known.commitment:
        check.require(
            known.commitment.strip().lower() == key.commitment,
            "The key gives the published commitment, so it is as old as that.",
            "The key does not give the published commitment.",
        )
    else:
        check.claimed.append("This is the key that was published. Give its commitment to compare.")


def _nonce(check: Check, key: Key, nonce: str | None) -> None:
    """A nonce is chosen after the commitment, so an owner could try many."""
    if key.version > 2 and key.settings.awaits_nonce != bool(key.nonce):
        check.problems.append(
            f"The commitment says that {'a' if key.settings.awaits_nonce else 'no'} nonce follows, "
            f"and the key has {'one' if key.nonce else 'none'}."
        )
    elif key.nonce and nonce is None:
        check.problems.append(
            f"The draw rests on the nonce {_quoted(key.nonce)}, which the owner could have chosen "
            "among many. Give the nonce that the third party really picked."
        )
    elif key.nonce or nonce:
        check.require(
            key.nonce == nonce,
            "The draw rests on the third party's nonce, so the owner could not choose it.",
            "The key was not drawn with the nonce that you gave.",
        )
    else:
        check.claimed.append(
            "No nonce was used: the key is older than the suspect, or proves nothing."
        )


def _choices(check: Check, known: Known) -> None:
    report, told = check.report, check.report.transcript
    same_map = dict(known.class_map or {}) == dict(told.class_map)
    accepted = {
        "class map": same_map,
        "prompt template": same_map and known.prompt_template == told.prompt_template,
        ADDED: added_settings(known.system_prompt, known.body) == told.added,
    }
    unpaid = {
        name: price for name, price in report.choices.unpaid.items() if not accepted.get(name)
    }
    if not report.detected:
        return
    chosen: dict[str, Any] = {
        "class map": dict(told.class_map),
        "prompt template": told.prompt_template,
    }
    chosen |= {name.replace("_", " "): value for name, value in told.added.items()}
    quotes = [f"the {name} {_quoted(value)}" for name, value in chosen.items() if value]
    check.require(
        report.p_value * math.prod(unpaid.values()) <= report.alpha,
        "The verdict stands whatever else the owner tried after the commitment.",
        f"The owner chose the {' and the '.join(unpaid)} after the commitment, and could have "
        f"tried enough of them to get this verdict by chance. "
        + f"Give {' and '.join(quotes)} yourself if you know that it was settled without the key."
        * bool(quotes),
    )


def _stamp(check: Check, key: Key, stamp: Stamp, known: Known) -> None:
    statement = stamp.statement
    names = "".join(f", the {what} {_quoted(name)}" for what, name in statement.names if name)
    try:
        if (statement.commitment, statement.nonce) != (key.commitment, key.nonce):
            raise DipError("A timestamp is for another key.")
        said = f"On {stamp.time} this key existed, with the files {statement.files[:64]}{names}."
        if known.authority:
            stamp.check(Path(known.authority))
    except DipError as error:
        check.problems.append(str(error))
        return
    if known.authority:
        check.proved.append(said)
    else:
        check.claimed.append(f"{said} Give the authority's certificate to prove it.")
