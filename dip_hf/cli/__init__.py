"""The `dip-hf` command. Each subcommand imports what it needs only when it runs."""

import argparse
import atexit
import gc
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from dip_hf import __version__
from dip_hf.cli import audit, release, tour, training
from dip_hf.common.errors import DipError, Remedy, printable

OBJECTS_BETWEEN_COLLECTIONS = 100_000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dip-hf",
        description="Watermark a dataset, then show from a model's answers that it trained on it.",
    )
    parser.add_argument("--version", action="version", version=f"dip-hf {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (release, audit, training, tour):
        for function, add_arguments in group.COMMANDS:
            summary = function.__doc__
            command = commands.add_parser(
                function.__name__, help=summary, description=summary, allow_abbrev=False
            )
            add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object")
            command.set_defaults(run=function)
    return parser


def _message(error: DipError | OSError) -> str:
    if isinstance(error, DipError):
        return error.worded(Remedy.as_flag)
    return ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    try:
        # Libraries print too, and standard output is for the result alone.
        with redirect_stdout(sys.stderr):
            result = args.run(args)
    except (DipError, OSError) as error:
        print(f"dip-hf: {printable(_message(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dip-hf: interrupted", file=sys.stderr)
        return 130
    text = json.dumps(result.data, allow_nan=False) if args.json else printable(result.text)
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return result.status


def program() -> int:
    """`main` in a process of its own, which need not search or unload the libraries' objects."""
    statuses: list[int] = []

    # The first handler runs last, after those that remove temporary files.
    @atexit.register
    def leave() -> None:
        for status in statuses:
            sys.stderr.flush()
            os._exit(status)

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # Pillow then uses a photo's memory again, and need not ask the system for more.
    os.environ.setdefault("PILLOW_BLOCKS_MAX", "16")
    statuses.append(main())
    return statuses[0]
