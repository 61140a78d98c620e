"""Commands that question a suspect, or check someone else's audit."""

import hashlib
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dip_hf.cli.shared import Result, add_reading, given, open_input
from dip_hf.common.errors import DipError
from dip_hf.common.private import check_new

if TYPE_CHECKING:
    from dip_hf.audit.report import Report
    from dip_hf.keys.key import Key

QUERIES_HELP = "default: 100, or all those of a silent key"


def _add_suspect(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the suspect").add_argument
    add(
        "--model",
        metavar="NAME_OR_DIR",
        help="a local model; with --endpoint, the model to ask for",
    )
    add("--endpoint", metavar="URL", help="an OpenAI-compatible API, or a Hugging Face endpoint")
    add("--token-variable", metavar="NAME", help="where the API token is (default: DIP_HF_API_KEY)")
    add("--concurrency", type=int, metavar="N", help="requests at a time (default: 4)")
    add("--timeout", type=float, metavar="SECONDS", help="for each request (default: 60)")
    add("--max-requests", type=int, metavar="N", help="retries included (default: 4 x queries)")
    add("--top-logprobs", type=int, metavar="N", help="in soft mode (default: 20 for chat, else 5)")


def _add_scoring(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("scoring").add_argument
    add("--queries", type=int, metavar="N", help=QUERIES_HELP)
    add("--looks", type=int, metavar="N", help="how many audits you run in all (default: 1)")
    add("--class-map", action="append", metavar="THEIRS=OURS", help="once for each class")
    add("--prompt-template", metavar="TEXT", help="makes a generator classify: 'Topic of {text}:'")


def _suspect(args: Namespace) -> Any:
    if args.endpoint:
        from dip_hf.suspects.endpoint import Endpoint

        names = (
            "model",
            "token_variable",
            "concurrency",
            "timeout",
            "max_requests",
            "top_logprobs",
        )
        return Endpoint(args.endpoint, **given(args, *names))
    return args.model


def _scoring(args: Namespace) -> dict[str, Any]:
    pairs = [pair.partition("=") for pair in args.class_map or ()]
    if not all(sign for _, sign, _ in pairs):
        raise DipError(
            "--class-map takes THEIRS=OURS, or THEIRS= for a class that you do not have."
        )
    class_map = {theirs: ours.strip() or None for theirs, _, ours in pairs}
    return given(args, "queries", "looks", "prompt_template") | {"class_map": class_map}


def _verify_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--key", type=Path, required=True, metavar="FILE")
    add("--answers", type=Path, metavar="FILE", help="score recorded answers instead of asking")
    add("--record", type=Path, metavar="FILE", help="save answers here, and resume from them")
    add("--html", type=Path, metavar="FILE", help="write the shareable report")
    add("--evidence", type=Path, metavar="FILE", help="write the bundle that discloses the key")
    _add_suspect(parser)
    _add_scoring(parser)


def _verify_with_record(key: "Key", suspect: Any, path: Path, options: dict[str, Any]) -> "Report":
    """An endpoint's answers are kept beside the key. Only an unfinished audit is resumed,
    because the model behind a URL can change."""
    from dip_hf.audit.verification import verify

    asked = (
        key.commitment,
        suspect.identity,
        options.get("prompt_template"),
        options.get("queries"),
    )
    stem = f"{path.name}.{hashlib.sha256(repr(asked).encode()).hexdigest()[:8]}"
    record = path.with_name(f"{stem}.unfinished.jsonl")
    print(
        f"{'Resuming from' if record.exists() else 'Saving answers in'} {record}", file=sys.stderr
    )
    report = verify(key, suspect, record=record, **options)
    if report.verdict != "inconclusive":
        done = record.rename(path.with_name(f"{stem}.{report.time[:19].replace(':', '')}.jsonl"))
        print(f"The answers are in {done}", file=sys.stderr)
    return report


def verify(args: Namespace) -> Result:
    """Test whether a model has learnt from a marked release."""
    from dip_hf.audit import verification
    from dip_hf.audit.evidence import WARNING, Evidence
    from dip_hf.keys.key import Key
    from dip_hf.suspects.recorded import Recorded

    if bool(args.answers) == bool(args.model or args.endpoint):
        raise DipError("Name one suspect: --model, --endpoint or --answers.")
    for path in filter(None, (args.html, args.evidence)):
        check_new(path, "file")
    key, options = Key.load(args.key), _scoring(args)
    suspect = Recorded(args.answers) if args.answers else _suspect(args)
    if args.endpoint and not args.record:
        report = _verify_with_record(key, suspect, args.key, options)
    else:
        report = verification.verify(key, suspect, record=args.record, **options)
    if args.evidence:
        Evidence.of(key, report).save(args.evidence)
        print(f"Wrote {args.evidence}. {WARNING}", file=sys.stderr)
    if args.html:
        with args.html.open("x", encoding="utf-8", errors="replace") as file:
            file.write(report.to_html())
    return Result(str(report), report.to_dict())


def _queries_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--key", type=Path, required=True, metavar="FILE")
    add(
        "-o",
        "--output",
        type=Path,
        help="a new JSON Lines file, or folder for images (default: print)",
    )
    add("--queries", type=int, metavar="N", help=QUERIES_HELP)
    add("--losses", action="store_true", help="the rows of a silent key, to add a loss to each")
    add("--prompt-template", metavar="TEXT", help="wrap each query, as `verify` would")


def queries(args: Namespace) -> Result:
    """Export the queries, to ask them by any route. They lead to the marked rows."""
    from dip_hf.audit.queries import as_lines, export, records
    from dip_hf.keys.key import Key

    key = Key.load(args.key)
    found = records(key, args.queries, args.prompt_template, losses=args.losses)
    if args.output is None:
        return Result(as_lines(found).rstrip(), {"queries": found})
    export(key, found, args.output)
    wanted = 'a "loss"' if "row" in found[0] else 'an "answer"'
    text = (
        f"Wrote {len(found)} queries to {args.output}. Add {wanted} to each line, then run "
        "`dip-hf verify --answers`."
    )
    return Result(text, {"queries": len(found)})


def _trace_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--keys",
        type=Path,
        nargs="+",
        required=True,
        metavar="PATH",
        help="key files, or their folder",
    )
    add("--leak", metavar="PATH", help="a leaked copy, or a part of one")
    _add_suspect(parser)
    _add_scoring(parser)
    add_reading(parser)


def trace(args: Namespace) -> Result:
    """Name the buyer whose copy is behind a model or a leaked file."""
    from dip_hf.keys.key import Key
    from dip_hf.release import tracing

    files = [
        f for path in args.keys for f in (sorted(path.glob("*.key")) if path.is_dir() else [path])
    ]
    distinct = len({file.stem for file in files}) == len(files)
    keys = {file.stem if distinct else str(file): Key.load(file) for file in files}
    leak = open_input(args.leak, args) if args.leak else None
    found = tracing.trace(keys, _suspect(args), leak=leak, **_scoring(args))
    return Result(str(found), found.to_dict())


def _check_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("evidence", type=Path, metavar="EVIDENCE", help="from `verify --evidence`")
    parser.add_argument("--commitment", help="the one that was published with the release")
    _add_suspect(parser)


def check(args: Namespace) -> Result:
    """Check an evidence bundle offline, or replay its queries against the live suspect."""
    from dip_hf.audit.evidence import Evidence

    evidence, suspect = Evidence.load(args.evidence), _suspect(args)
    problems = evidence.problems(args.commitment)
    report = evidence.replay(suspect) if suspect else evidence.recompute()
    if suspect and report.verdict != evidence.verdict:
        problems.append(f"The live suspect gives {report.verdict!r}, not {evidence.verdict!r}.")
    nonce, saved = evidence.key.nonce, evidence.transcript
    # The commitment covers neither, and either could be tailored to the targets.
    chosen = {"class map": saved.class_map, "prompt template": saved.prompt_template}
    lines = [
        "The bundle does NOT hold up." if problems else "The bundle holds up.",
        *problems,
        f"The draw follows from the secret and the nonce {nonce[:200]!r}."
        if nonce
        else "The draw follows from the secret, with no nonce.",
        *(
            f"The owner chose this {name}; see that it favours no answer: {value!r}"
            for name, value in chosen.items()
            if value
        ),
        *["Give --commitment to compare the key with what was published."] * (not args.commitment),
        "Asked again, live:"
        if suspect
        else "Recomputed from the saved answers, which are taken on trust:",
        str(report),
    ]
    data: dict[str, Any] = {
        "holds": not problems,
        "problems": problems,
        "nonce": nonce,
        "replayed": bool(suspect),
    }
    data |= {name.replace(" ", "_"): value for name, value in chosen.items()}
    return Result("\n".join(lines), data | report.to_dict(), int(bool(problems)))


COMMANDS = (
    (verify, _verify_arguments),
    (queries, _queries_arguments),
    (trace, _trace_arguments),
    (check, _check_arguments),
)
