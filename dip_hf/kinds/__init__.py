"""Kinds of rows. A new one is one file and an entry in `KINDS`."""

from dip_hf.common.errors import DipError, NoPlaceForTriggers, Remedy
from dip_hf.common.names import Mode
from dip_hf.kinds.base import Carrier, Kind
from dip_hf.kinds.boxes import Boxes
from dip_hf.kinds.captions import Captions
from dip_hf.kinds.choice import Choice
from dip_hf.kinds.completion import Completion
from dip_hf.kinds.document import Document
from dip_hf.kinds.image import Picture
from dip_hf.kinds.messages import Messages
from dip_hf.kinds.pair import Pair
from dip_hf.kinds.preference import JudgedReply, Preference
from dip_hf.kinds.record import AnyRow
from dip_hf.kinds.retrieval import Retrieval
from dip_hf.kinds.rewriting import Rewriting
from dip_hf.kinds.schema import Schema, UnclearInput, UnclearLabel
from dip_hf.kinds.scored import Scored
from dip_hf.kinds.several_labels import SeveralLabels
from dip_hf.kinds.sounds import Sounds
from dip_hf.kinds.spans import Spans
from dip_hf.kinds.table import Tabular
from dip_hf.kinds.tags import Tags
from dip_hf.kinds.text import Text

# The first that matches is taken.
KINDS: dict[str, type[Kind]] = {
    kind.name: kind
    for kind in (
        *(Sounds, Boxes, Captions),
        *(Preference, JudgedReply, Choice, Tags, Spans, Retrieval, Rewriting, SeveralLabels),
        *(Tabular, Text, Pair, Picture, Document, Completion, Messages, AnyRow),
    )
}


def infer_kind(schema: Schema, mode: Mode) -> Kind:
    """Silent marks need no knowledge of the rows, so they pass over a kind that is in doubt."""
    if mode != "silent" and schema.nested:
        raise NoPlaceForTriggers(f"{schema.nested[0]!r} is a nested field, which is never edited.")
    doubt: DipError | None = None
    for kind in KINDS.values():
        if mode != "silent" and issubclass(kind, Scored) and kind.match(schema):
            raise NoPlaceForTriggers(f"These rows are {kind.title}, which no trigger suits.")
        try:
            if (mode == "silent" or issubclass(kind, Carrier)) and (found := kind.match(schema)):
                return found
        except DipError as error:
            # Without its label, such a release could never be verified from a model's answers.
            if isinstance(error, UnclearLabel) and schema.has_one_input:
                raise
            if isinstance(error, UnclearInput) and mode != "silent":
                all_inputs = Remedy("mode", "silent", "To keep them all as inputs, give {}.")
                raise error.also(all_inputs) from None
            doubt = doubt or error
    doubt = doubt or DipError(schema.mismatch())
    if mode == "silent":
        raise DipError(doubt.cause, *doubt.remedies)
    refusal = NoPlaceForTriggers(doubt.cause, *doubt.remedies)
    refusal.reason = "These columns have no known place for a trigger."
    raise refusal
