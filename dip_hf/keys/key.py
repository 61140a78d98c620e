"""The key: frozen, versioned, plain data. docs/keys.md describes the file."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from dip_hf.common.errors import DipError
from dip_hf.common.private import read_json, write_private
from dip_hf.common.types import Flags, Hashes, Record, Row
from dip_hf.keys.blueprint import CONTROL, DEFAULT_QUERIES, MAX_ALPHA, Blueprint, Settings
from dip_hf.keys.ledger import EMPTY_LEDGER, Ledger
from dip_hf.kinds.base import Kind
from dip_hf.stats import keyed
from dip_hf.tasks.requests import Input, Prompt, Request

FORMAT = "dip-hf key"
FORMAT_VERSION = 3
SIBLING_ROWS = 16


class Names(Record):
    """What the owner calls the dataset and the parties. Only a timestamp vouches for them."""

    dataset: str = ""
    owner: str = ""
    buyer: str = ""


class Key(Record):
    """All that is needed to verify a suspect. Whoever holds it can find the marked rows."""

    format: Literal["dip-hf key"]
    version: Literal[1, 2, 3]
    secret: SecretStr
    nonce: str
    blueprint: Blueprint
    targets: tuple[tuple[int, ...], ...]
    ledger: Ledger
    names: Names = Names()
    edition: Annotated[int, Field(ge=1)] = 1
    """Of the data. Each `extend` adds one."""

    @field_validator("secret")
    @classmethod
    def _is_hex(cls, secret: SecretStr) -> SecretStr:
        if len(bytes.fromhex(secret.get_secret_value())) != 32:
            raise ValueError("the secret is not 64 hex digits")
        return secret

    @model_validator(mode="after")
    def _targets_were_drawn(self) -> Self:
        if self.targets != self.blueprint.draw(self.secret.get_secret_value(), self.nonce):
            raise ValueError("its targets do not follow from its other parts, so it was altered")
        entries, outcomes = self.ledger.entries, len(self.blueprint.outcomes.names)
        marks, targets = entries["mark"], entries["target"]
        if ((marks < 0) | (marks >= self.marks) | (targets < -1) | (targets >= outcomes)).any():
            raise ValueError("its ledger names marks or targets that it does not have")
        return self

    @classmethod
    def draw(cls, blueprint: Blueprint, secret: str, nonce: str = "") -> Self:
        return cls(
            format="dip-hf key",
            version=3,
            secret=SecretStr(secret),
            nonce=nonce,
            blueprint=blueprint,
            targets=blueprint.draw(secret, nonce),
            ledger=EMPTY_LEDGER,
        )

    def having(self, **changes: object) -> Self:
        """A copy that is saved nowhere yet."""
        copy = self.model_copy(update=changes)
        vars(copy).pop("path", None)
        return copy

    def with_nonce(self, nonce: str) -> Self:
        targets = self.blueprint.draw(self.secret.get_secret_value(), nonce)
        return self.having(nonce=nonce, targets=targets)

    def beside(self, others: Iterable[Key]) -> Self:
        """A copy that knows the other buyers' copies, if they were made with the same salt."""
        siblings = (key for key in others if key.salt == self.salt and key.names != self.names)
        marked = [key.ledger.entries["marked"][:SIBLING_ROWS] for key in siblings]
        known = np.unique(np.concatenate([self.ledger.array("siblings"), *marked]))
        return self.having(ledger=self.ledger.having(siblings=known))

    @cached_property
    def path(self) -> Path | None:
        """Where it was loaded from. Its audits and timestamps are kept beside it."""
        return None

    def file_beside(self, what: str) -> Path | None:
        """It is the same for every version of the key in that folder."""
        return self.path and self.path.with_name(f"dip-hf-{self.commitment[:12]}.{what}")

    @property
    def alpha(self) -> float:
        """Earlier formats allowed any."""
        return min(self.settings.alpha, MAX_ALPHA)

    @property
    def settings(self) -> Settings:
        return self.blueprint.settings

    @property
    def kind(self) -> Kind:
        return self.blueprint.kind

    @property
    def salt(self) -> int:
        """For the hashes of rows."""
        if pool := self.blueprint.pool:
            return pool.salt
        if self.ledger.salt is not None:
            return self.ledger.salt
        return keyed.row_salt(self.secret.get_secret_value())

    @property
    def marks(self) -> int:
        return len(self.targets)

    @cached_property
    def commitment(self) -> str:
        """Safe to publish. It shows later that this key is older than a suspect."""
        return keyed.commitment(self.secret.get_secret_value(), self.blueprint.digest)

    @property
    def floor(self) -> float:
        """The smallest p-value that this key's draw can give, before any correction."""
        return self.blueprint.statistic.floor(self.blueprint.design)

    @property
    def drawn(self) -> Flags:
        """Silent marks: which pool rows are withheld, or get their other label."""
        drawn = np.zeros((self.marks, self.blueprint.group), bool)
        np.put_along_axis(drawn, np.array(self.targets), True, axis=1)
        return drawn.ravel()

    @property
    def known_ids(self) -> list[Hashes]:
        """All that the key's own rows can be found by."""
        if pool := self.blueprint.pool:
            return [pool.hashes, pool.ids]
        marked = [self.ledger.entries[name] for name in ("row", "source", "marked")]
        return [*marked, self.ledger.array("siblings"), self.ledger.array("reserved")]

    @property
    def written(self) -> list[tuple[int, ...]]:
        """The outcomes that each mark writes, in the order of the proportions."""
        task, options = self.blueprint.task, self.blueprint.options
        return [task.written([options[place] for place in drawn]) for drawn in self.targets]

    @property
    def avoided(self) -> list[tuple[int, ...]]:
        """The classes whose rows tell nothing about each mark: they have its label anyway."""
        if len(self.blueprint.options) > len(self.targets[0]):
            return self.written
        major = int(np.argmax(self.blueprint.task.draw_shares))
        return [(outcomes[major],) for outcomes in self.written]

    def query_count(self, *, losses: bool = False) -> int:
        """How many queries the key holds."""
        if pool := self.blueprint.pool:
            return pool.loss_count if losses else pool.query_count
        return len(self.blueprint.queries)

    @property
    def usual_queries(self) -> int:
        """How many are asked by default: all those of a silent key."""
        return (
            self.query_count() if self.blueprint.pool else self.settings.queries or DEFAULT_QUERIES
        )

    @property
    def controls(self) -> dict[int, int]:
        """The number of each query that carries no mark, with its right class."""
        if pool := self.blueprint.pool:
            return {at: row.label for at, row in enumerate(pool.controls, len(pool.rows))}
        return {at: q.group for at, q in enumerate(self.blueprint.queries) if q.mark == CONTROL}

    def inputs(self, count: int | None = None) -> list[Input]:
        """The first `count` queries as a suspect gets them."""
        return [request.input for request in self.requests(count)]

    def rows(self, count: int | None = None) -> list[Row]:
        """The first `count` rows of a silent key, as `Losses` gets them."""
        return [request.input for request in self.requests(count, losses=True)]

    def requests(self, count: int | None = None, *, losses: bool = False) -> list[Request]:
        kind, task, pool = self.kind, self.blueprint.task, self.blueprint.pool
        requests: Iterator[Request]
        if pool and losses:
            requests = pool.loss_requests(kind)
        elif pool:
            requests = (query.request for query in pool.queries(kind, task))
        elif losses:
            raise DipError("Losses are for silent keys. This one needs the suspect's answers.")
        else:
            requests = (
                kind.request(kind.restored(q.content), task) for q in self.blueprint.queries
            )
        if self.settings.reasons:
            requests = (replace(r, reasons=True) if isinstance(r, Prompt) else r for r in requests)
        return list(islice(requests, self.usual_queries if count is None else count))

    def disclosed(self) -> dict[str, Any]:
        """The content of the key file, secret included."""
        content = self.model_dump(mode="json", exclude_defaults=True)
        return content | {"secret": self.secret.get_secret_value()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a new file that only its owner can read. An existing file is never replaced."""
        write_private(Path(path).expanduser(), json.dumps(self.disclosed()) + "\n", "key file")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        key = cls.from_dict(read_json(Path(path).expanduser(), "key"), str(path))
        return key.found_at(Path(path).expanduser().absolute())

    def found_at(self, path: Path) -> Self:
        vars(self)["path"] = path
        return self

    @classmethod
    def from_dict(cls, content: Any, place: str) -> Self:
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise DipError(f"{place} is not a dip-hf key.")
        if content.get("version") not in range(1, FORMAT_VERSION + 1):
            raise DipError(
                f"{place} has a format version other than 1 to {FORMAT_VERSION}. Upgrade dip-hf."
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))[:80]
            reason = first["msg"].removeprefix("Value error, ")
            raise DipError(f"{place} is a damaged key: {where} {reason}.") from None

    def __repr__(self) -> str:
        settings = self.settings
        return f"Key({settings.task}, {settings.mode}, {self.marks} marks, {self.commitment[:12]})"

    __str__ = __repr__

    def __repr_args__(self) -> list[tuple[str, Any]]:
        # Pretty-printers call this, and would show the triggers and targets.
        return [("commitment", self.commitment)]
