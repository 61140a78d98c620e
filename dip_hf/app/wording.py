"""Errors in the app's own terms, each remedy with a button that applies it."""

import re
from pathlib import Path

from dip_hf.app.form import Outcome
from dip_hf.app.labels import LABELS, NO_LABELS
from dip_hf.common.errors import DipError, Remedy
from dip_hf.common.pages import macros

parts = macros("app/parts.html")


def as_entry(remedy: Remedy) -> str:
    """The value as its field takes it."""
    value = remedy.value
    if remedy.option == "rate":
        return f"{100 * float(str(value)):g}"
    if isinstance(value, dict):
        return "\n".join(f"{theirs}={ours}" for theirs, ours in value.items())
    return ("\n".join(value) or NO_LABELS) if isinstance(value, list) else str(value)


def failure_of(error: Exception, folder: Path) -> Outcome:
    remedies = error.remedies if isinstance(error, DipError) else ()
    if isinstance(error, DipError):
        text = error.worded(lambda each: f"“{LABELS[each.option]}: {as_entry(each)}”")
    else:
        text = f"The run failed, and gave no result. {type(error).__name__}: {str(error)[:300]}"
    text = re.sub(re.escape(str(folder)) + r"[/\\]([\w-]+[/\\])?", "", text)
    offers = [(each.option, LABELS[each.option], as_entry(each)) for each in remedies]
    return Outcome(parts.failure(text, offers), more={"failed": True})
