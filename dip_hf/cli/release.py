"""Commands that make and publish a release."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dip_hf.cli.options import add_marking, help_of, marking_options
from dip_hf.cli.shared import Result, add_reading, given, open_input
from dip_hf.common.errors import DipError
from dip_hf.common.private import check_new, write_private
from dip_hf.marking.options import Options
lazy from dip_hf.audit.stamps import stamps_of, timestamp
lazy from dip_hf.data.places import location
lazy from dip_hf.keys.draft import Draft
lazy from dip_hf.keys.key import Key
lazy from dip_hf.keys.register import NO_BUYER, Copies, copies_in
lazy from dip_hf.marking.checks import check_buyers
lazy from dip_hf.marking.marked import Marked
lazy from dip_hf.marking.modes import draft_for, mark_source, marked_copies
lazy from dip_hf.release.matching import refuse_copies_beside, refuse_others_copies
lazy from dip_hf.release.output import check_format, check_paths, write_copies, write_release
lazy from dip_hf.release.preview import preview_page
lazy from dip_hf.release.upload import push_release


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
        help="a new file for the key; a folder with --buyers or --parts",
    )
    add(
        "--preview", type=Path, metavar="FILE", help="a private HTML page of rows, before and after"
    )
    add(
        "--extend",
        type=Path,
        metavar="KEY",
        help="the key of an earlier version, or a folder of keys",
    )
    add("--buyers", metavar="A,B", help="make a separately keyed copy for each")
    add("--draft", type=Path, metavar="FILE", help="the file from `dip-hf commit`")
    add("--nonce", help=help_of("nonce"))
    add("--secret-file", type=Path, metavar="FILE", help="64 hex digits (default: a fresh secret)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers do large files")
    add_marking(parser)


def _buyers(args: Namespace) -> list[str]:
    return [] if args.buyers is None else [name.strip() for name in args.buyers.split(",")]


def _known(folder: Path | None) -> Copies:

    return copies_in([folder]) if folder and folder.is_dir() else {}


def mark(args: Namespace) -> Result:
    """Watermark a dataset, and write its key."""
    if args.key is None and args.extend is None:
        raise DipError("Name a new file for the key with --key FILE.")
    is_register = bool(args.extend and args.extend.is_dir())
    if args.extend and args.key and args.key.resolve() == args.extend.resolve():
        args.key = None
    args.key = args.key or (args.extend if is_register else None)
    draft = Draft.load(args.draft) if args.draft else None
    known = _known(args.extend if is_register else args.key if args.buyers or draft else None)
    buyers = _buyers(args) or (draft.buyers if draft else [*known] * is_register)
    if is_register and not known:
        raise DipError(f"There is no key in {args.extend}.")
    if again := [
        name
        for name in buyers
        if name.casefold() in map(str.casefold, known) and not (is_register and name in known)
    ]:
        raise DipError(
            f"{again[0]} has a copy already. For a later version, give --extend {args.key}."
        )
    earlier = known.get(NO_BUYER) if buyers == [NO_BUYER] and is_register else None
    earlier = (Key.load(args.extend),) if args.extend and not is_register else earlier
    buyers = [] if earlier and not args.buyers else buyers

    place, output = location(args.input), location(args.output)
    register = args.key if buyers or is_register else None
    check_paths(place, output, filter(None, (args.key, args.preview)), register)
    secret = args.secret_file.read_text("ascii", "replace").strip() if args.secret_file else None
    options = marking_options(args, secret=secret, extend=earlier, draft=draft)
    if buyers or args.buyers is not None:
        copies = _write_copies(args, options, buyers, known)
        text = "\n\n".join(f"{buyer}: {copy}" for buyer, copy in copies.items())
        result = Result(text, {buyer: copy.summary() for buyer, copy in copies.items()})
    else:
        copies = {"": _write_release(args, options)}
        result = Result(str(copies[""]), copies[""].summary())
    if args.preview:
        write_private(args.preview, preview_page(copies), "preview")
    kept = f"Keep {args.key or args.extend} private, and back it up: nothing can replace it."
    return result._replace(text=f"{result.text}\nWrote {args.output}. {kept}")


def _write_release(args: Namespace, options: Options) -> Marked:

    check_format(location(args.input), output := location(args.output))
    source = open_input(args.input, args)
    refuse_copies_beside(source, options.earlier)
    write_release(source, marked := mark_source(source, options), output, args.key)
    return marked


def _write_copies(
    args: Namespace, options: Options, buyers: list[str], known: Copies
) -> dict[str, Marked]:

    check_buyers(buyers, options)
    source, place = open_input(args.input, args), location(args.input)
    # Each copy must start from the unmarked data, or from that buyer's own.
    refuse_others_copies(source, [k for n, keys in known.items() if [n] != buyers for k in keys])
    copies, name = (
        marked_copies(source, options, buyers, known),
        place.name if place.is_file() else "",
    )
    return write_copies(source, copies, known, location(args.output), name, args.key)


def _commit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--draft", type=Path, required=True, metavar="FILE", help="a new file for the secret"
    )
    parser.add_argument("--buyers", metavar="A,B", help="make a commitment for each")
    parser.add_argument("--key", type=Path, metavar="FOLDER", help="the keys of earlier buyers")
    add_marking(parser)


def commit(args: Namespace) -> Result:
    """Print a commitment to publish before a third party picks the nonce."""
    check_new(args.draft, "draft")
    options, buyers = marking_options(args), _buyers(args)
    if args.buyers is not None:
        check_buyers(buyers, options)
    draft = draft_for(open_input(args.input, args), options, buyers, _known(args.key))
    draft.save(args.draft)
    lines = [
        f"Commitment{f' for {k.names.buyer}' * bool(buyers)}: {k.commitment}" for k in draft.keys
    ]
    lines.append(
        "Publish that and get a nonce. Then run `dip-hf mark` on the same data, with "
        f"--draft {args.draft} --nonce NONCE."
    )
    every = [key.commitment for key in draft.keys]
    return Result("\n".join(lines), {"commitment": every[0], "commitments": every})


def _stamp_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("release", type=Path, metavar="RELEASE", help="the file or folder that is delivered")
    add("--key", type=Path, required=True, metavar="FILE")
    add("--server", required=True, metavar="URL", help="an RFC 3161 timestamp authority")
    add("--dataset-name", dest="dataset", metavar="NAME", help="if the key does not have it")
    add("--owner", metavar="NAME", help="the same")
    add("--buyer", metavar="NAME", help="the same")


def stamp(args: Namespace) -> Result:
    """Have an authority sign the commitment, the delivered files and the parties' names."""
    key = Key.load(args.key)
    made = timestamp(key, args.release, args.server, **given(args, "dataset", "owner", "buyer"))
    text = f"Stamped at {made.time}. It is in {key.file_beside('stamps')}, which holds no secret."
    return Result(text, {"time": made.time, **made.model_dump()})


def _buyers_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("keys", type=Path, metavar="FOLDER", help="from `mark --buyers`")


def buyers(args: Namespace) -> Result:
    """List who has which version."""
    if not (known := _known(args.keys)):
        raise DipError(f"{args.keys} is no folder of keys.")
    listed = [
        {
            "buyer": name,
            "version": keys[0].edition,
            "mode": keys[0].settings.mode,
            "nonce": keys[0].nonce,
            "timestamps": sum(len(stamps_of(key)) for key in keys),
            "commitments": [key.commitment for key in keys],
        }
        for name, keys in known.items()
    ]
    line = "{buyer}: version {version}, {mode} mode, {timestamps} timestamps, {commitments[0]}"
    return Result("\n".join(line.format(**each) for each in listed), {"buyers": listed})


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
    key = Key.load(args.key)
    source = open_input(str(args.release.resolve(strict=True)), args)
    url = push_release(args.release, source, key, args.repo_id, **given(args, "private", "notice"))
    return Result(f"Pushed: {url}", {"url": url, "commitment": key.commitment})


COMMANDS = (
    (mark, _mark_arguments),
    (commit, _commit_arguments),
    (stamp, _stamp_arguments),
    (buyers, _buyers_arguments),
    (push, _push_arguments),
)
