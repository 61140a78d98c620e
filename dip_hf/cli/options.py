"""The options of `mark` as flags."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

lazy import numpy as np

from dip_hf.cli.shared import add_reading, given, list_of, open_input
from dip_hf.common.errors import DipError
from dip_hf.marking.options import Options
lazy from dip_hf.cli.ood import read_ood
lazy from dip_hf.marking.checks import check_options

_FLAGS = [each for each in fields(Options) if each.metadata["flag"]]


def help_of(name: str) -> str:
    (option,) = (each for each in fields(Options) if each.name == name)
    default = option.default
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    return option.metadata["help"] + (f" (default: {shown})" if default else "")


def add_marking(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", help="a file, folder, URL, or OWNER/NAME on the Hub"
    )
    add = parser.add_argument_group("marking").add_argument
    for option in _FLAGS:
        flag = dict(option.metadata["flag"])
        if isinstance(option.default, tuple):
            flag["type"] = list_of(flag["type"])
        add(f"--{option.name.replace('_', '-')}", default=None, help=help_of(option.name), **flag)
    add(
        "--ood",
        type=Path,
        metavar="PATH",
        help="your own ood content: lines of text, or a folder of images",
    )
    add_reading(parser)


def marking_options(args: Namespace, **more: Any) -> Options:

    options = given(args, "nonce", *(option.name for option in _FLAGS)) | more
    if args.ood:
        if args.trigger not in (None, "ood"):
            raise DipError("--ood supplies the ood trigger, so give no other --trigger.")
        options["trigger"] = read_ood(args.ood)
    if args.probes:
        options["probes"] = open_input(args.probes, args).as_dataset()
    if (args.encoder or "").endswith(".npy"):
        try:
            options["encoder"] = np.load(args.encoder, mmap_mode="r", allow_pickle=False)
        except ValueError:
            raise DipError(f"{args.encoder} is not a .npy file of numbers.") from None
    check_options(checked := Options(**options))
    return checked
