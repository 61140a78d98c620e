"""Keys whose commitment is published, and whose nonce has not arrived yet."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dip_hf.common.errors import DipError
from dip_hf.common.private import read_json, write_private
from dip_hf.keys.key import Key

FORMAT = "dip-hf draft"
_FIRST_FORMAT = (
    "{path} was made by dip-hf 0.2.0 or earlier, for the commitment {commitment}. It holds only a "
    "secret, from which this version would make other triggers and queries, so it cannot meet that "
    "commitment. Either run `dip-hf mark` in the version that made the draft, whose key this "
    "version opens, or run `dip-hf commit` again and publish the new commitment."
)


@dataclass(frozen=True)
class Draft:
    keys: tuple[Key, ...]
    """One for each buyer and part. Each is whole, but for its nonce and its marked rows."""

    @property
    def buyers(self) -> list[str]:
        return list(dict.fromkeys(key.names.buyer for key in self.keys if key.names.buyer))

    def of(self, buyer: str) -> tuple[Key, ...]:
        if not (keys := tuple(key for key in self.keys if key.names.buyer == buyer)):
            raise DipError(
                f"The draft is for {', '.join(self.buyers) or 'a release without buyers'}."
            )
        return keys

    def save(self, path: str | os.PathLike[str]) -> None:
        content = {"format": FORMAT, "version": 2, "keys": [key.disclosed() for key in self.keys]}
        write_private(Path(path), json.dumps(content) + "\n", "draft")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        content = read_json(Path(path), "draft")
        content = content if isinstance(content, dict) and content.get("format") == FORMAT else {}
        if content.get("version") == 1:
            commitment = str(content.get("commitment"))[:64]
            raise DipError(_FIRST_FORMAT.format(path=path, commitment=commitment))
        if not (isinstance(keys := content.get("keys"), list) and keys):
            raise DipError(f"{path} is not a file from `dip-hf commit`.")
        return cls(tuple(Key.from_dict(each, f"A key in {path}") for each in keys))
