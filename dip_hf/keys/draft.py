"""The secret of a commitment, kept until the nonce arrives."""

import json
from pathlib import Path
from typing import NamedTuple, Self

from dip_hf.common.errors import DipError
from dip_hf.common.private import read_json, write_private

FORMAT = {"format": "dip-hf draft", "version": 1}


class Draft(NamedTuple):
    secret: str
    commitment: str

    def save(self, path: Path) -> None:
        write_private(path, json.dumps(FORMAT | self._asdict()) + "\n", "draft")

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_json(path, "draft")
        if not isinstance(content, dict) or content.keys() != {*FORMAT, *cls._fields}:
            raise DipError(f"{path} is not a file from `dip-hf commit`.")
        return cls(content["secret"], content["commitment"])
