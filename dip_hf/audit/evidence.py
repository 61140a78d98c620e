"""The evidence bundle: the key and the raw answers, for a third party to check."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError

from dip_hf.audit.checking import Check, Claims, Known, checked
from dip_hf.audit.report import Report
from dip_hf.audit.scoring import score
from dip_hf.audit.stamps import Stamp, stamps_of
from dip_hf.audit.transcript import Transcript
from dip_hf.audit.verification import transcript_of
from dip_hf.common.errors import DipError
from dip_hf.common.private import read_json, write_private
from dip_hf.common.types import Record
from dip_hf.keys.key import Key
from dip_hf.keys.pool import MAX_POOL_QUERIES
from dip_hf.suspects.base import plain_answer
from dip_hf.tasks.base import Answer

WARNING = (
    "This file discloses the secret and all that was drawn from it. Whoever reads it can find the "
    "marked rows or plant the marks in another model. Once it is handed over, the key is spent."
)


class _Bundle(Record):
    format: Literal["dip-hf evidence"]
    version: Literal[1, 2]
    warning: str
    commitment: str
    time: str
    verdict: str
    p_value: float
    suspect: str
    looks: Annotated[int, Field(ge=1, le=10**12)]
    class_map: dict[str, str | None]
    prompt_template: str | None
    answers: Annotated[list[Answer], Field(min_length=1, max_length=MAX_POOL_QUERIES)]
    losses: bool = False
    added: dict[Literal["system_prompt", "body"], str | dict[str, Any]] = Field(
        default_factory=dict
    )
    failure: Annotated[str, Field(max_length=2000)] | None = None
    doubt: Annotated[str, Field(max_length=2000)] | None = None
    stamps: tuple[Stamp, ...] = ()
    key: dict[str, Any]


@dataclass(frozen=True)
class Evidence:
    key: Key
    transcript: Transcript
    commitment: str
    time: str
    verdict: str
    p_value: float
    """What the owner claims, as are `commitment`, `time` and `verdict`."""
    stamps: tuple[Stamp, ...] = ()

    @classmethod
    def of(cls, key: Key, report: Report) -> Self:
        if report.commitment != key.commitment:
            raise DipError("The report does not come from an audit with this key.")
        claims = (key.commitment, report.time, report.verdict, report.p_value)
        return cls(key, report.transcript, *claims, stamps_of(key))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_private(Path(path), self.to_json(), "evidence file")

    def to_json(self) -> str:
        claims = {
            name: getattr(self, name) for name in ("commitment", "time", "verdict", "p_value")
        }
        # The verdict does not need the ledger of rows.
        key = self.key.disclosed() | {"ledger": {"edits": "", "spared": ""}}
        told = asdict(self.transcript) | {"stamps": [stamp.model_dump() for stamp in self.stamps]}
        head = {"format": "dip-hf evidence", "version": 2, "warning": WARNING}
        return json.dumps(head | claims | told | {"key": key}) + "\n"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Loading redraws the targets from the secret, and fails if the stated ones differ."""
        return cls.from_dict(read_json(Path(path), "evidence bundle"), str(path))

    @classmethod
    def from_dict(cls, content: object, path: str) -> Self:
        try:
            bundle = _Bundle.model_validate(content)
        except ValidationError as error:
            field = str((error.errors()[0]["loc"] or ("format",))[0])[:40]
            raise DipError(f"{path} is not a dip-hf evidence bundle: see its {field!r}.") from None
        key = Key.from_dict(bundle.key, f"The key in {path}")
        if bundle.losses and (key.blueprint.pool is None or bundle.prompt_template):
            raise DipError(f"{path} holds losses, which its key or prompt template cannot use.")
        if len(bundle.answers) > key.query_count(losses=bundle.losses):
            raise DipError(f"{path} has more answers than its key has queries.")
        # Reasoning was taken out, if at all, when the answers were saved.
        answers = [a if isinstance(a, str) else plain_answer(a) for a in bundle.answers]
        transcript = Transcript(
            answers,
            bundle.suspect,
            bundle.looks,
            bundle.class_map,
            bundle.prompt_template,
            bundle.losses,
            {str(name): value for name, value in bundle.added.items()},
            bundle.failure,
            bundle.doubt,
        )
        claims = (bundle.commitment, bundle.time, bundle.verdict, bundle.p_value)
        return cls(key, transcript, *claims, bundle.stamps)

    def recompute(self) -> Report:
        """The verdict from the saved answers. This checks the arithmetic, not the answers."""
        claimed = f"{self.transcript.suspect} (as the bundle claims)"
        return replace(score(self.key, self.transcript), suspect=claimed)

    def replay(self, suspect: Any, record: str | os.PathLike[str] | None = None) -> Report:
        """The verdict from the same queries, asked again."""
        saved, pool = self.transcript, self.key.blueprint.pool
        asked_all = pool and len(saved.answers) >= pool.loss_count
        told = transcript_of(
            self.key,
            suspect,
            # A live suspect may give a silent key other evidence, and then has other queries.
            queries=None if asked_all else len(saved.answers),
            class_map=saved.class_map,
            prompt_template=saved.prompt_template,
            system_prompt=str(saved.added.get("system_prompt", "")),
            record=record,
        )
        return score(self.key, replace(told, looks=saved.looks))

    def check(self, commitment: str | None = None, suspect: Any = None, **known: Any) -> Check:
        """What the bundle proves, what it only claims, and where it fails.

        Args:
            commitment: the one that was published.
            suspect: a live one, to ask the same queries again.
            known: the further fields of `Known`.
        """
        replayed = None if suspect is None else self.replay(suspect)
        if replayed and (body := replayed.transcript.added.get("body")):
            known = {"body": body} | known
        claims = Claims(self.commitment, self.time, self.verdict, self.p_value, self.stamps)
        return checked(self.key, claims, self.recompute(), replayed, Known(commitment, **known))

    def problems(self, published_commitment: str | None = None, **known: Any) -> list[str]:
        return self.check(published_commitment, **known).problems
