"""What each mode of marking does."""

from abc import ABC, abstractmethod
from typing import ClassVar

from dip_hf.common.names import Mode
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.order import Order

ANOTHER_COPY = (
    "This is another buyer's copy, and marked with this key it would trace to both. Give the "
    "unmarked data, or this key's own release."
)


class Way(ABC):
    """An instance serves the copies of one source, which can share slow steps."""

    mode: ClassVar[Mode]

    def __init__(self, source: Source) -> None:
        self.source = source

    def check_early(self, options: Options) -> None:  # noqa: B027
        """Refuse what can be refused before the data is read."""

    @abstractmethod
    def prepared(self, sample: Sample, options: Options) -> Sample:
        """With only those rows eligible that can be marked. Data that cannot be is refused."""

    @abstractmethod
    def designed(self, sample: Sample, options: Options, order: Order, like: Key | None) -> Key:
        """A key without a nonce or marked rows. `like` is that of another buyer."""

    @abstractmethod
    def fits(self, sample: Sample, key: Key) -> bool:
        """Whether this is the data that the key was designed on."""

    @abstractmethod
    def first(self, sample: Sample, key: Key, options: Options) -> Marked: ...

    @abstractmethod
    def extended(self, sample: Sample, key: Key, options: Options) -> Marked: ...
