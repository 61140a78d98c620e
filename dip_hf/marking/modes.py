"""The entries to marking. The same source, options and secret always give the same result."""

from collections.abc import Iterator

from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.marking.checks import check_options
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.triggered import mark as triggered


def design_for(source: Source, options: Options) -> Key:
    """The key that marking would draw, without its ledger."""
    check_options(options)
    return triggered.design(source, options)


def marked_copies(source: Source, options: Options) -> Iterator[Marked]:
    """As many releases as are taken. Unless the options fix the secret, each has its own key."""
    check_options(options)
    return triggered.copies(source, options)


def mark_source(source: Source, options: Options) -> Marked:
    return next(marked_copies(source, options))
