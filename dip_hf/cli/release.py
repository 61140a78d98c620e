"""Commands that make and publish a release."""

import secrets
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dip_hf.cli.options import add_marking, help_of, marking_options
from dip_hf.cli.shared import Result, add_reading, given, open_input
from dip_hf.common.errors import DipError
from dip_hf.common.private import check_new, write_private


def _mark_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o",
        "--output",
        required=True,
        help="a new file or folder, in the input's format",
    )
    add(
        "--key",
        type=Path,
        metavar="FILE",
        help="a new file for the key; a new folder with --buyers",
    )
    add(
        "--preview", type=Path, metavar="FILE", help="a private HTML page of rows, before and after"
    )
    add("--extend", type=Path, metavar="KEY", help=help_of("extend"))
    add("--buyers", metavar="A,B", help="make a separately keyed copy for each")
    add("--draft", type=Path, metavar="FILE", help="the file from `dip-hf commit`")
    add("--nonce", help=help_of("nonce"))
    add("--secret-file", type=Path, metavar="FILE", help="64 hex digits (default: a fresh secret)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers do large files")
    add_marking(parser)


def mark(args: Namespace) -> Result:
    """Watermark a dataset, and write its key."""
    from dip_hf.data.places import location
    from dip_hf.keys.draft import Draft
    from dip_hf.keys.key import Key
    from dip_hf.marking.checks import check_buyers
    from dip_hf.marking.modes import mark_source
    from dip_hf.release.output import check_format, check_paths, write_copies, write_release

    if args.key is None and args.extend is None:
        raise DipError("Name a new file for the key with --key FILE.")
    if args.extend and args.key and args.key.resolve() == args.extend.resolve():
        args.key = None
    place, output = location(args.input), location(args.output)
    check_paths(place, output, filter(None, (args.key, args.preview)))
    draft = Draft.load(args.draft) if args.draft else None
    secret = args.secret_file.read_text("ascii", "replace").strip() if args.secret_file else None
    earlier = Key.load(args.extend) if args.extend else None
    options = marking_options(args, secret=draft.secret if draft else secret, extend=earlier)
    buyers = None if args.buyers is None else [name.strip() for name in args.buyers.split(",")]
    if buyers is None:
        check_format(place, output)
    else:
        check_buyers(buyers, options)
    source = open_input(args.input, args)
    if buyers is None:
        marked = mark_source(source, options)
        if draft and draft.commitment != marked.key.commitment:
            raise DipError("The data or the options are not those that `dip-hf commit` was given.")
        write_release(source, marked, output, args.key)
        result = Result(str(marked), marked.summary())
    else:
        name = place.name if place.is_file() else ""
        copies = write_copies(source, options, buyers, output, name, args.key)
        marked = copies[buyers[-1]]
        text = "\n\n".join(f"{buyer}: {copy}" for buyer, copy in copies.items())
        result = Result(text, {buyer: copy.summary() for buyer, copy in copies.items()})
    if args.preview:
        from dip_hf.common.pages import page
        from dip_hf.release.preview import preview_section

        html = page("Marked rows", preview_section(marked), private=True)
        write_private(args.preview, html, "preview")
    kept = f"Keep {args.key or args.extend} private, and back it up: nothing can replace it."
    return result._replace(text=f"{result.text}\nWrote {args.output}. {kept}")


def _commit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--draft", type=Path, required=True, metavar="FILE", help="a new file for the secret"
    )
    add_marking(parser)


def commit(args: Namespace) -> Result:
    """Print a commitment to publish before a third party picks the nonce."""
    from dip_hf.keys.draft import Draft
    from dip_hf.marking.modes import design_for

    check_new(args.draft, "draft")
    options = marking_options(args, secret=(secret := secrets.token_hex(32)))
    key = design_for(open_input(args.input, args), options)
    Draft(secret, key.commitment).save(args.draft)
    text = (
        f"Commitment: {key.commitment}\nPublish it and get a nonce. Then run `dip-hf mark` with "
        f"the same options and --draft {args.draft} --nonce NONCE."
    )
    return Result(text, {"commitment": key.commitment})


def _push_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("release", type=Path, metavar="RELEASE", help="the output of `dip-hf mark`")
    add("repo_id", metavar="OWNER/NAME")
    add("--key", type=Path, required=True, metavar="FILE", help="it is never uploaded")
    visibility = parser.add_mutually_exclusive_group().add_argument
    visibility(
        "--private", action="store_true", default=None, help="the default for a new repository"
    )
    visibility("--public", action="store_false", dest="private", default=None)
    add("--no-notice", action="store_false", dest="notice", help="leave the notice off the card")
    add_reading(parser)


def push(args: Namespace) -> Result:
    """Upload a release to the Hub, with its commitment on the card."""
    from dip_hf.keys.key import Key
    from dip_hf.release.upload import push_release

    key = Key.load(args.key)
    source = open_input(str(args.release.resolve(strict=True)), args)
    url = push_release(args.release, source, key, args.repo_id, **given(args, "private", "notice"))
    return Result(f"Pushed: {url}", {"url": url, "commitment": key.commitment})


COMMANDS = ((mark, _mark_arguments), (commit, _commit_arguments), (push, _push_arguments))
