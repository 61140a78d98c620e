"""What several commands have in common."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

lazy from datasets import disable_progress_bars

lazy from dip_hf.data.formats.reading import Reading
lazy from dip_hf.data.opening import open_source
lazy from dip_hf.data.source import Source


class Result(NamedTuple):
    text: str
    data: dict[str, Any]
    status: int = 0


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The named options that were set. Defaults live in the library, not here."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def list_of(kind: type) -> Callable[[str], list[Any]]:
    def list_with_commas(text: str) -> list[Any]:
        return [kind(part.strip()) for part in text.split(",")]

    return list_with_commas


def json_object(text: str) -> dict[str, Any]:
    return {**json.loads(text)}


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading text files")
    group.add_argument("--encoding", help="default: utf-8")
    group.add_argument("--delimiter", choices=[",", ";", "|", "tab"], metavar="{, ; | tab}")
    group.add_argument("--header-row", type=int, metavar="LINE", help="0 if there is no header")


def open_input(name: str, args: Namespace, *, needs_labels: bool = True) -> Source:

    # They report steps that take no time; the long ones have bars of their own.
    disable_progress_bars()
    options = given(args, "encoding", "delimiter", "header_row", "scheduler")
    if options.get("delimiter") == "tab":
        options["delimiter"] = "\t"
    columns = [*(getattr(args, "input_column", None) or ()), *given(args, "label_column").values()]
    return open_source(name, Reading(**options, names=tuple(columns), needs_labels=needs_labels))
