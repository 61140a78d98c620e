"""The entries to marking. The same source, options and secret always give the same result."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from types import ModuleType
from typing import TypeVar

from dip_hf.common.errors import DipError, NoPlaceForTriggers
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.marking.checks import check_options, mode_of
from dip_hf.marking.marked import Marked
from dip_hf.marking.options import Options
from dip_hf.marking.silent import mark as silent
from dip_hf.marking.triggered import mark as triggered

Result = TypeVar("Result")
TRIGGERS_FIT = "Triggers leave these rows valid, and there are enough of them."


def _in_a_fitting_mode(
    options: Options, work: Callable[[ModuleType, Options], Result]
) -> tuple[Result, str | None]:
    """The result, and why it has its mode if that was left to the data."""
    check_options(options)
    mode = mode_of(options)
    if mode == "silent":
        return work(silent, options), None
    try:
        return work(triggered, options), None if mode else TRIGGERS_FIT
    except NoPlaceForTriggers as error:
        if mode:
            raise DipError(f"{error} Mode 'silent' changes no row, and takes any layout.") from None
        reason = f"A hard mark was not possible. {error.reason}"
    return work(silent, options), reason


def design_for(source: Source, options: Options) -> Key:
    """The key that marking would draw, without its ledger."""
    return _in_a_fitting_mode(options, lambda way, given: way.design(source, given))[0]


def design_for_a_model(source: Source, options: Options) -> Key:
    """A key with triggers, for marks that no released row will carry."""
    check_options(options)
    return triggered.design_without_rows(source, options)


def mark_source(source: Source, options: Options) -> Marked:
    marked, reason = _in_a_fitting_mode(options, lambda way, given: way.mark(source, given))
    return replace(marked, reason=reason)


def marked_copies(source: Source, options: Options) -> Iterator[Marked]:
    """A release with a key of its own for each buyer, as many as are taken."""

    def started(way: ModuleType, given: Options) -> Iterator[Marked]:
        copies = way.copies(source, given)
        return chain([next(copies)], copies)

    copies, reason = _in_a_fitting_mode(options, started)
    return (replace(marked, reason=reason) for marked in copies)
