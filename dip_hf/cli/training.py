"""Commands that train models: `trial` and `lab`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from dip_hf.cli.options import add_marking, marking_options
from dip_hf.cli.shared import Result, given, list_of, open_input
from dip_hf.common.errors import DipError, require_extra
from dip_hf.lab.catalog import ATTACKS, COMBINED, SWEEPS, WATERMARKS
from dip_hf.training.steps import CLEANING
lazy from dip_hf.common.errors import check_count
lazy from dip_hf.keys.key import Key
lazy from dip_hf.lab import plots, runner, summary
lazy from dip_hf.release.output import is_inside
lazy from dip_hf.training.forecast import forecast


def _trial_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--key", type=Path, metavar="FILE", help="INPUT is the release that this key belongs to")
    steps = f"what the buyer does first, in order: {', '.join(CLEANING)}"
    add("--clean", type=list_of(str), metavar="A,B", help=steps)
    add("--model", metavar="NAME", help="a network or pretrained model in place of the stand-in")
    add_marking(parser)


def trial(args: Namespace) -> Result:
    """Train a small stand-in on the marked data, and forecast the evidence."""
    require_extra("train", "accelerate", "datasketch", "imagehash")

    options = marking_options(args, extend=Key.load(args.key) if args.key else None)
    found = forecast(open_input(args.input, args), options, args.clean, args.model)
    return Result(str(found), found.to_dict())


def _lab_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, dest="action")
    listing = actions.add_parser("list", help="show the watermarks, attacks and sweeps")
    running = actions.add_parser("run", help="cross them on a dataset", allow_abbrev=False)
    add = running.add_argument
    names: dict[str, Any] = {"type": list_of(str), "metavar": "A,B"}
    add("-o", "--output", type=Path, required=True, help="a folder; running again resumes")
    add("--watermarks", default=["hard"], help="names, or all (default: hard)", **names)
    add("--attacks", default=["plain"], help="names, A+B chains, or all (default: plain)", **names)
    add("--rates", type=list_of(float), metavar="A,B", help="default: --rate")
    add("--seeds", type=list_of(int), default=[0], metavar="A,B", help="default: 0")
    add("--sweep", choices=SWEEPS, help="vary one setting as the paper does")
    add("--controls", action="store_true", help="also run each method's positive control")
    add("--rows", type=int, help="use a sample of this many rows")
    add("--model", metavar="NAME", help="the thief's network or pretrained model")
    add("--epochs", type=int)
    add_marking(running)
    for each in (listing, running):
        each.add_argument("--json", action="store_true", help="print one JSON object")


def _listing() -> Result:
    sections = {
        "watermarks": {name: entry.summary for name, entry in WATERMARKS.items()},
        "attacks": {name: entry.summary for name, entry in ATTACKS.items()} | COMBINED,
    }
    parts = [
        "\n".join([f"{title.capitalize()}:", *(f"  {n:<18}{text}" for n, text in entries.items())])
        for title, entries in sections.items()
    ]
    text = "\n\n".join([*parts, f"Sweeps: {', '.join(SWEEPS)}"])
    return Result(text, sections | {"sweeps": list(SWEEPS)})


def lab(args: Namespace) -> Result:
    """Run watermarks against attacks, and judge them all by the exact test."""
    if args.action == "list":
        return _listing()
    require_extra("lab", "accelerate", "cleanlab", "matplotlib", "opacus")

    options = marking_options(args)
    for name, count in given(args, "rows", "epochs").items():
        check_count(name, count)
    if min(args.seeds) < 0:
        raise DipError("Seeds must be 0 or more.")
    if is_inside(args.output, Path(args.input)):
        raise DipError(f"The output {args.output} is inside the input, which is never changed.")
    watermarks = list(WATERMARKS) if args.watermarks == ["all"] else args.watermarks
    attacks = [*ATTACKS, *COMBINED] if args.attacks == ["all"] else args.attacks
    cells = runner.matrix(watermarks, attacks, args.rates or [options.rate], args.seeds, args.sweep)
    cells += runner.controls(watermarks, attacks, args.seeds[0]) if args.controls else []

    source = runner.sampled(open_input(args.input, args), args.rows)
    workshop = runner.Lab(source, options, args.output, **given(args, "model", "epochs"))
    job, results = workshop.bench.job, []
    suited = [cell for cell in cells if cell.suits(job)]
    if not suited:
        raise DipError(f"None of these watermarks and attacks applies to {job}.")
    for done, result in enumerate(workshop.run(suited), start=1):
        results.append(result)
        place = f"{done}/{len(suited)} {result['watermark']}, {result['attack']}"
        print(f"{place}: p = {summary.p_text(result['p_value'])}", file=sys.stderr)

    text = summary.tables(results)
    (args.output / "results.json").write_text(json.dumps(results, indent=1) + "\n", "utf-8")
    (args.output / "results.md").write_text(text + "\n", "utf-8")
    groups = summary.grouped(result for result in results if not result["control_of"])
    plots.plot_matrix(groups, args.output / "matrix.png")
    plots.plot_queries(groups, args.output / "queries.png")
    left_out = len(cells) - len(suited)
    text += f"\n\n{left_out} cells do not apply to {job}." if left_out else ""
    return Result(f"{text}\n\nWrote {args.output}.", {"results": results, "left_out": left_out})


COMMANDS = ((trial, _trial_arguments), (lab, _lab_arguments))
