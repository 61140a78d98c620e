"""What a visitor sends for one run, and what they get back."""

import json
import re
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, NonNegativeInt, ValidationError

from dip_hf.app.labels import LABELS
from dip_hf.common.errors import DipError

LONGEST_FORM, PIECE, LONGEST_NAME = 2**20, 2**20, 80


def largest_files(*, public: bool) -> int:
    return 20 * 2**20 if public else 2**30


def largest_request(*, public: bool) -> int:
    return largest_files(public=public) + LONGEST_FORM


class _File(BaseModel):
    field: str
    name: str
    size: NonNegativeInt


class _Head(BaseModel):
    action: str
    fields: dict[str, str]
    files: list[_File]


@dataclass
class Outcome:
    html: str
    files: dict[str, bytes] = field(default_factory=dict)
    more: dict[str, Any] = field(default_factory=dict)


@dataclass
class Form:
    action: str
    fields: dict[str, str]
    folder: Path
    public: bool
    paths: dict[str, list[Path]] = field(default_factory=dict)
    keys: list[tuple[str, bytes]] = field(default_factory=list)
    """With their file names. They never touch the disk."""

    @classmethod
    def read(cls, stream: BufferedIOBase, size: int, folder: Path, *, public: bool) -> Self:
        line = stream.readline(min(size, LONGEST_FORM))
        try:
            head = _Head.model_validate_json(line)
        except ValidationError:
            raise DipError("The request is not one of this page's. Reload the page.") from None
        if len(line) + sum(each.size for each in head.files) != size:
            raise DipError("A file did not arrive whole. Choose it again.")
        form = cls(head.action, head.fields, folder, public)
        for number, each in enumerate(head.files):
            if each.field in ("key", "evidence"):
                form.keys.append((_plain(each.name), stream.read(each.size)))
                continue
            (path := folder / f"upload-{number}" / _plain(each.name)).parent.mkdir()
            with path.open("wb") as file:
                for start in range(0, each.size, PIECE):
                    file.write(stream.read(min(PIECE, each.size - start)))
            if path.stat().st_size != each.size:
                raise DipError(f"{path.name} did not arrive whole. Try again.")
            form.paths.setdefault(each.field, []).append(path)
        return form

    def text(self, name: str) -> str | None:
        return self.fields.get(name, "").strip() or None

    def texts(self, *names: str) -> dict[str, Any]:
        """Those that are filled in."""
        return {name: self.fields[name] for name in names if self.text(name)}

    def number(self, name: str, kind: type = int) -> Any:
        try:
            return None if (text := self.text(name)) is None else kind(text.replace(",", "."))
        except ValueError:
            raise DipError(
                f"“{LABELS[name]}” must be a {'whole ' * (kind is int)}number."
            ) from None

    def numbers(self, *names: str) -> dict[str, Any]:
        return {name: self.number(name) for name in names if self.text(name)}

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.fields.get(name, "").splitlines() if line.strip()]

    def record(self, name: str) -> dict[str, Any]:
        try:
            return {**json.loads(self.text(name) or "{}")}
        except ValueError, TypeError, RecursionError:
            raise DipError(f"“{LABELS[name]}” must be a JSON object.") from None

    def path(self, name: str) -> Path:
        if name not in self.paths:
            raise DipError(f"Choose a file for “{LABELS[name]}” first.")
        return self.paths[name][0]


def _plain(name: str) -> str:
    """A visitor's file name is never a path here."""
    last = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[^\w. ()+-]", "_", last)[-LONGEST_NAME:].strip(". ") or "file"
