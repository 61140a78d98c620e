"""Two texts with a label. The trigger goes on the first."""

from dip_hf.common.types import Row, Stamp
from dip_hf.kinds.labelled import LabelledCarrier
from dip_hf.kinds.text import Text
from dip_hf.media.text import opening


class Pair(LabelledCarrier):
    name = "pair"
    input_types = ("text", "text")
    needs = Text.needs

    def example(self, row: Row, place: str) -> tuple[str, ...]:
        return tuple(row[name] for name in self.inputs)

    def probe(self, row: Row, place: str, faint: bool = False) -> tuple[str, ...]:
        return tuple(opening(row[name], 6) for name in self.inputs)

    def query(self, probe: tuple[str, str], stamp: Stamp) -> tuple[str, str]:
        return stamp(probe[0]), probe[1]
