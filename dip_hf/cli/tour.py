"""Commands for a first look."""

from argparse import ArgumentParser, Namespace

lazy from datasets import disable_progress_bars

from dip_hf.cli.shared import Result
lazy from dip_hf.app import launch
lazy from dip_hf.app.demo import run_demo


def demo(args: Namespace) -> Result:
    """Mark real digits, train a model on the release and one on the clean data, and verify both."""
    disable_progress_bars()
    release, (thief, innocent) = run_demo("hard")
    parts = [f"{o.title} (accuracy {o.accuracy:.1%})\n{o.report}" for o in (thief, innocent)]
    reports = {"marked": thief.report.to_dict(), "clean": innocent.report.to_dict()}
    return Result("\n\n".join([str(release), *parts]), {"release": release.summary(), **reports})


def _app_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")


def app(args: Namespace) -> Result:
    """Run the web app on this machine only."""
    launch(public=False, port=args.port)
    return Result("The app has stopped.", {})


COMMANDS = ((demo, lambda parser: None), (app, _app_arguments))
