"""Which rows a key marked, in a form that only its holder can read."""

import base64
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from dip_hf.common.types import Hashes, Record

# Their ledger takes some 210 MB.
MAX_MARKED_ROWS = 4_000_000
LEDGER_ENTRY = np.dtype(
    [("row", "<u8"), ("source", "<u8"), ("marked", "<u8"), ("mark", "<i4"), ("target", "<i4")]
)
DETAIL = np.dtype([("row", "<u8"), ("whole", "<u8"), ("start", "<u8"), ("end", "<u8")])
"""Of a marked row before its edit: all of its content, and its first and last words."""
TWIN = np.dtype([("input", "<u8"), ("coin", "<i4"), ("is_marked", "?")])
"""A row that a coin could have marked. A coin decides between two rows, or about one."""
SKETCH_SIDE = 32
SKETCH = np.dtype(("u1", (SKETCH_SIDE * SKETCH_SIDE * 3,)))
_TYPES = {
    "edits": LEDGER_ENTRY,
    "details": DETAIL,
    "twins": TWIN,
    "sketches": SKETCH,
    **dict.fromkeys(("spared", "reserved", "siblings"), np.dtype("<u8")),
}


class Ledger(Record):
    """Salted hashes of rows, for marking later versions and for recognising a leaked copy."""

    edits: str
    spared: str
    # Formats 1 and 2 lack the rest.
    salt: Annotated[int, Field(ge=0, lt=2**64)] | None = None
    reserved: str = ""
    """Rows that serve as probes or controls, and are never marked."""
    details: str = ""
    twins: str = ""
    sketches: str = ""
    """For images, a thumbnail of each twin."""
    siblings: str = ""
    """Some marked rows of other buyers' copies."""

    @model_validator(mode="after")
    def _decodes(self) -> Self:
        sizes = {name: len(self.array(name)) for name in _TYPES}
        if sizes["sketches"] not in (0, sizes["twins"]):
            raise ValueError("its sketches are not those of its twins")
        return self

    def array(self, name: str) -> NDArray[Any]:
        return np.frombuffer(base64.b64decode(getattr(self, name)), _TYPES[name])

    def having(self, **arrays: NDArray[Any]) -> Self:
        packed = (np.asarray(each, _TYPES[name].base).tobytes() for name, each in arrays.items())
        texts = (base64.b64encode(each).decode() for each in packed)
        return self.model_copy(update=dict(zip(arrays, texts, strict=True)))

    def plus(self, **arrays: NDArray[Any]) -> Self:
        return self.having(**{n: np.concatenate([self.array(n), a]) for n, a in arrays.items()})

    @property
    def entries(self) -> NDArray[np.void]:
        return self.array("edits")

    @property
    def spared_rows(self) -> Hashes:
        return self.array("spared")


EMPTY_LEDGER = Ledger(edits="", spared="")
