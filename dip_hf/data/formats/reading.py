"""How to read the user's files."""

from dataclasses import dataclass

MAX_RECORD_CHARACTERS = 16 * 2**20


@dataclass(frozen=True)
class Reading:
    """What the user says about a text file. Whatever is None is worked out from the file."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    header_row: int | None = None
    needs_labels: bool = True
    """If not, a folder of images may have no classes."""
    names: tuple[str, ...] = ()
    """Columns that the user named, which help to find the header."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers read and write large files."""
