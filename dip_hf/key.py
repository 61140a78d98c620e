"""The key: frozen, versioned, plain data. docs/keys.md describes the file."""

import base64
import hashlib
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    Field,
    JsonValue,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from dip_hf import images, keyed, stats
from dip_hf.errors import DipError
from dip_hf.layouts import LayoutName
from dip_hf.private import write_private
from dip_hf.tasks import TASKS
from dip_hf.tasks.base import Mode, Outcomes, Record, Task, TaskName

FORMAT = "dip-hf key"
FORMAT_VERSION = 2
MAX_KEY_BYTES = 256 * 2**20
# Their ledger takes some 210 MB.
MAX_MARKED_ROWS = 4_000_000
MAX_MARKS = 100
MAX_TARGETS = 8
MAX_QUERIES = 400
MAX_OUTCOMES = 65_536

Share = Annotated[float, Field(gt=0, le=1)]


class Settings(Record):
    task: TaskName
    mode: Mode
    layout: LayoutName
    input_columns: tuple[str, ...]
    label_column: str | None
    trigger: str
    proportions: Annotated[tuple[Share, ...], Field(min_length=1, max_length=MAX_TARGETS)]
    mu: Share
    rate: Share
    alpha: Share
    scorer: Literal[1]
    # Format 1 lacks these. A default is what that format meant, and is neither saved nor hashed.
    clean_label: bool = False
    second_word: bool = False
    """Generation: another target follows the row's own."""


class Query(Record):
    """A probe with one mark's trigger already on it, so that verifying runs no trigger code."""

    mark: int
    probe: int
    group: int
    """The probe's own class or interval, or -1."""
    content: str | tuple[str, str] | tuple[dict[str, str], ...]
    """A text, an image file in base 64, a pair of texts, or messages."""


class Blueprint(Record):
    """All that is settled before the targets are drawn, and that the commitment covers."""

    settings: Settings
    triggers: Annotated[tuple[JsonValue, ...], Field(min_length=1, max_length=MAX_MARKS)]
    outcomes: Outcomes
    options: Annotated[tuple[int, ...], Field(min_length=2)]
    queries: Annotated[tuple[Query, ...], Field(min_length=1, max_length=MAX_QUERIES)]

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        count = len(self.outcomes.names)
        written = {outcome for option in self.options for outcome in self.task.written([option])}
        if count > MAX_OUTCOMES or not written <= set(range(count)):
            raise ValueError("the options are not among the outcomes")
        if not len(self.task.draw_shares) <= len(set(self.options)) == len(self.options):
            raise ValueError("there are too few distinct options")
        if not all(0 <= query.mark < len(self.triggers) for query in self.queries):
            raise ValueError("a query belongs to no mark")
        return self

    @property
    def task(self) -> Task:
        settings = self.settings
        return TASKS[settings.task](self.outcomes, settings.mode, settings.proportions)

    @property
    def digest(self) -> str:
        content = self.model_dump(mode="json", exclude_defaults=True)
        # The case of a header is no part of the data.
        settings = content["settings"]
        settings["input_columns"] = [name.casefold() for name in settings["input_columns"]]
        settings["label_column"] = settings["label_column"] and settings["label_column"].casefold()
        text = json.dumps(content, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def draw(self, secret: str, nonce: str) -> tuple[tuple[int, ...], ...]:
        """Each mark's targets, as positions in `options`."""
        sizes = {"marks": len(self.triggers), "options": len(self.options)}
        return keyed.draw_targets(
            secret, self.digest, nonce, places=len(self.task.draw_shares), **sizes
        )


LEDGER_ENTRY = np.dtype(
    [("row", "<u8"), ("source", "<u8"), ("marked", "<u8"), ("mark", "<i4"), ("target", "<i4")]
)


class Ledger(Record):
    """Salted hashes of rows, for marking later versions and for recognising a leaked copy."""

    edits: str
    spared: str

    @model_validator(mode="after")
    def _decodes(self) -> Self:
        _ = self.entries, self.spared_rows
        return self

    @classmethod
    def of(cls, edits: NDArray[np.void], spared: NDArray[np.uint64]) -> Self:
        return cls(
            edits=base64.b64encode(edits.tobytes()).decode(),
            spared=base64.b64encode(spared.astype("<u8").tobytes()).decode(),
        )

    @property
    def entries(self) -> NDArray[np.void]:
        return np.frombuffer(base64.b64decode(self.edits), LEDGER_ENTRY)

    @property
    def spared_rows(self) -> NDArray[np.uint64]:
        return np.frombuffer(base64.b64decode(self.spared), "<u8")


class Key(Record):
    """All that is needed to verify a suspect. Whoever holds it can find the marked rows."""

    format: Literal["dip-hf key"]
    version: Literal[1, 2]
    secret: SecretStr
    nonce: str
    blueprint: Blueprint
    targets: tuple[tuple[int, ...], ...]
    ledger: Ledger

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
            version=2,
            secret=SecretStr(secret),
            nonce=nonce,
            blueprint=blueprint,
            targets=blueprint.draw(secret, nonce),
            ledger=Ledger(edits="", spared=""),
        )

    @property
    def settings(self) -> Settings:
        return self.blueprint.settings

    @property
    def marks(self) -> int:
        return len(self.targets)

    @cached_property
    def commitment(self) -> str:
        """Safe to publish. It shows later that this key is older than a suspect."""
        return keyed.commitment(self.secret.get_secret_value(), self.blueprint.digest)

    @property
    def floor(self) -> float:
        """The smallest p-value that this key can give."""
        weights = stats.integer_weights(self.blueprint.task.draw_shares)
        return stats.smallest_p(len(self.blueprint.options), weights, self.marks)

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

    def inputs(self, count: int = 100) -> list[Any]:
        """The first `count` queries as a suspect gets them."""
        contents = [query.content for query in self.blueprint.queries[:count]]
        if self.settings.layout == "image":
            return [images.open_image(base64.b64decode(str(c)), "A query") for c in contents]
        if self.settings.layout == "messages":
            return json.loads(json.dumps(contents))
        return contents

    def disclosed(self) -> dict[str, Any]:
        """The content of the key file, secret included."""
        content = self.model_dump(mode="json", exclude_defaults=True)
        return content | {"secret": self.secret.get_secret_value()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a new file that only its owner can read. An existing file is never replaced."""
        write_private(Path(path).expanduser(), json.dumps(self.disclosed()) + "\n", "key file")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_dict(read_json(Path(path).expanduser(), "key"), str(path))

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


def read_json(path: Path, what: str) -> Any:
    try:
        if path.stat().st_size > MAX_KEY_BYTES:
            raise DipError(f"{path} is over the limit of {MAX_KEY_BYTES >> 20} MiB for a {what}.")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise DipError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    except DipError:
        raise
    except (ValueError, RecursionError):
        raise DipError(f"{path} is not a dip-hf {what}, or is cut short.") from None
