"""A text with a label."""

from dip_hf.common.types import Needs, Row
from dip_hf.kinds.labelled import LabelledCarrier
from dip_hf.media.text import opening


class Text(LabelledCarrier):
    name = "text"
    input_types = ("text",)
    # Shared among 20 marks, no trigger is among the commonest phrases of even very short texts.
    needs = Needs(fewest_rows=4, enough_rows=12, fair_p=1e-7, spread_over=20)

    def probe(self, row: Row, place: str, faint: bool = False) -> str:
        return opening(self.item(row, place), 4)
