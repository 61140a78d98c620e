"""Commands that make and publish a release."""

import json
import secrets
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dip_hf.cli.shared import Result, add_reading, given, list_of, open_input
from dip_hf.errors import DipError
from dip_hf.private import check_new, write_private

if TYPE_CHECKING:
    from dip_hf.marking.options import Options

_OPTIONS = [
    "task",
    "input_column",
    "label_column",
    "mode",
    "trigger",
    "marks",
    "proportions",
    "mu",
    "rate",
    "clean_label",
    "selection",
    "encoder",
    "alpha",
    "nonce",
]
DRAFT = {"format": "dip-hf draft", "version": 1}


def add_marking(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", help="a file, folder, URL, or OWNER/NAME on the Hub"
    )
    add = parser.add_argument_group("marking").add_argument
    add("--task", choices=["classification", "regression", "generation"], help="default: inferred")
    add("--input-column", action="append", metavar="NAME", help="give it twice for a pair")
    add("--label-column", metavar="NAME", help="for generation, the column of replies")
    add("--rate", type=float, help="the largest share of rows that may change (default: 0.01)")
    add("--clean-label", action="store_true", default=None, help="change no label")
    add("--mode", choices=["hard", "soft"], help="soft needs confidences to verify (default: hard)")
    add(
        "--trigger",
        help="text: sentence, word, style, ood; "
        "images: frame, subtle, patch, blend, reflection, warp, ood",
    )
    add(
        "--ood",
        type=Path,
        metavar="PATH",
        help="your own ood content: lines of text, or a folder of images",
    )
    add("--marks", type=int, help="default: what the classes call for and the rows can carry")
    add(
        "--proportions",
        type=list_of(float),
        metavar="A,B",
        help="each target's share (default: 0.2,0.8)",
    )
    add("--mu", type=float, help="the target's share in soft mode (default: 0.25)")
    add(
        "--selection",
        choices=["kmeans", "random"],
        help="random downloads nothing (default: kmeans)",
    )
    add("--encoder", metavar="NAME", help="a model for kmeans, or a .npy file of embeddings")
    add("--probes", metavar="PATH", help="held-out rows to carry the triggers when verifying")
    add("--alpha", type=float, help="the false-alarm rate of a detection (default: 0.001)")
    add_reading(parser)


def marking_options(args: Namespace, **more: Any) -> "Options":
    import numpy as np

    from dip_hf.files import read_ood
    from dip_hf.marking.options import Options

    options = given(args, *_OPTIONS) | more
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
    return Options(**options)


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
    add("--extend", type=Path, metavar="KEY", help="the key of the earlier version of this dataset")
    add("--buyers", metavar="A,B", help="make a separately keyed copy for each")
    add("--draft", type=Path, metavar="FILE", help="the file from `dip-hf commit`")
    add("--nonce", help="a third party's text, received after you published the commitment")
    add("--secret-file", type=Path, metavar="FILE", help="64 hex digits (default: a fresh secret)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers do large files")
    add_marking(parser)


def _read_draft(path: Path) -> dict[str, Any]:
    from dip_hf.key import read_json

    draft = read_json(path, "draft")
    if not isinstance(draft, dict) or draft.keys() != {*DRAFT, "secret", "commitment"}:
        raise DipError(f"{path} is not a file from `dip-hf commit`.")
    return draft


def mark(args: Namespace) -> Result:
    """Watermark a dataset, and write its key."""
    from dip_hf.files import marker_of
    from dip_hf.files.output import check_format, check_paths, write_copies, write_release
    from dip_hf.files.places import location
    from dip_hf.key import Key
    from dip_hf.marking.options import check_buyers

    if args.key is None and args.extend is None:
        raise DipError("Name a new file for the key with --key FILE.")
    if args.extend and args.key and args.key.resolve() == args.extend.resolve():
        args.key = None
    place, output = location(args.input), location(args.output)
    check_paths(place, output, filter(None, (args.key, args.preview)))
    draft = _read_draft(args.draft) if args.draft else {}
    secret = args.secret_file.read_text("ascii", "replace").strip() if args.secret_file else None
    earlier = Key.load(args.extend) if args.extend else None
    options = marking_options(args, secret=draft.get("secret", secret), extend=earlier)
    buyers = None if args.buyers is None else [name.strip() for name in args.buyers.split(",")]
    if buyers is None:
        check_format(place, output)
    else:
        check_buyers(buyers, options)
    source = open_input(args.input, args)
    marker = marker_of(source, options)
    if buyers is None:
        marked = marker.mark()
        if draft and draft["commitment"] != marked.key.commitment:
            raise DipError("The data or the options are not those that `dip-hf commit` was given.")
        write_release(source, marked, output, args.key)
        result = Result(str(marked), marked.summary())
    else:
        name = place.name if place.is_file() else ""
        copies = write_copies(source, marker, buyers, output, name, args.key)
        marked = copies[buyers[-1]]
        text = "\n\n".join(f"{buyer}: {copy}" for buyer, copy in copies.items())
        result = Result(text, {buyer: copy.summary() for buyer, copy in copies.items()})
    if args.preview:
        from dip_hf.pages import page, preview_section

        html = page("Marked rows", preview_section(marker.rows, marked), private=True)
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
    from dip_hf.files import marker_of

    check_new(args.draft, "draft")
    options = marking_options(args, secret=secrets.token_hex(32))
    key, _ = marker_of(open_input(args.input, args), options).design()
    draft = DRAFT | {"secret": options.secret, "commitment": key.commitment}
    write_private(args.draft, json.dumps(draft) + "\n", "draft")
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
    from dip_hf.files.upload import push_release
    from dip_hf.key import Key

    key = Key.load(args.key)
    source = open_input(str(args.release.resolve(strict=True)), args)
    url = push_release(args.release, source, key, args.repo_id, **given(args, "private", "notice"))
    return Result(f"Pushed: {url}", {"url": url, "commitment": key.commitment})


COMMANDS = ((mark, _mark_arguments), (commit, _commit_arguments), (push, _push_arguments))
