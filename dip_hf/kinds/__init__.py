"""Kinds of rows. A new one is one file and an entry in `KINDS`."""

from dip_hf.common.errors import DipError
from dip_hf.kinds.base import Kind
from dip_hf.kinds.completion import Completion
from dip_hf.kinds.document import Document
from dip_hf.kinds.image import Picture
from dip_hf.kinds.messages import Messages
from dip_hf.kinds.pair import Pair
from dip_hf.kinds.schema import Schema
from dip_hf.kinds.text import Text

# The first that matches is taken.
KINDS: dict[str, type[Kind]] = {
    kind.name: kind for kind in (Text, Pair, Picture, Document, Completion, Messages)
}


def infer_kind(schema: Schema) -> Kind:
    for kind in KINDS.values():
        if found := kind.match(schema):
            return found
    raise DipError(schema.mismatch())
