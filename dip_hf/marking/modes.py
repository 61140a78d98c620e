"""The entries to marking. The same source, options and secret always give the same result."""

from collections.abc import Iterator
from types import ModuleType

from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.marking.checks import check_options, mode_of
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.silent import mark as silent
from dip_hf.marking.triggered import mark as triggered


def _way(options: Options) -> ModuleType:
    check_options(options)
    return silent if mode_of(options) == "silent" else triggered


def design_for(source: Source, options: Options) -> Key:
    """The key that marking would draw, without its ledger."""
    return _way(options).design(source, options)


def mark_source(source: Source, options: Options) -> Marked:
    return _way(options).mark(source, options)


def marked_copies(source: Source, options: Options) -> Iterator[Marked]:
    """A release with a key of its own for each buyer, as many as are taken."""
    return _way(options).copies(source, options)
