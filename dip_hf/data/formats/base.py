"""What every file format provides."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

from dip_hf.data.edits import Changes
from dip_hf.data.formats.reading import Reading
from dip_hf.data.parts import Excerpt, Part


@dataclass(frozen=True)
class FilePart(Part):
    path: Path
    reading: Reading
    held: bool = False
    """A file of small data is read once and kept. Any other is read anew for each pass."""

    @abstractmethod
    def weight(self) -> int:
        """What the file would cost to hold, in bytes."""

    def must_be_held(self) -> bool:
        return False

    @abstractmethod
    def write(self, changes: Changes, excerpt: Excerpt, destination: Path) -> None:
        """`changes` counts rows from the start of this file, and names only those of `excerpt`."""
