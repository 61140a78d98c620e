"""Which rows a key marked, in a form that only its holder can read."""

import base64
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from dip_hf.common.types import Record

# Their ledger takes some 210 MB.
MAX_MARKED_ROWS = 4_000_000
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
