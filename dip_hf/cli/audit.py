"""Commands that question a suspect, or check someone else's audit."""

import hashlib
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from dip_hf.cli.shared import Result, add_reading, given, json_object, open_input
from dip_hf.common.errors import DipError, printable
from dip_hf.common.private import check_new
lazy from dip_hf.audit import verification
lazy from dip_hf.audit.evidence import WARNING, Evidence
lazy from dip_hf.audit.queries import as_lines, example_answer, export, records_for
lazy from dip_hf.audit.report import Report
lazy from dip_hf.keys.key import Key
lazy from dip_hf.keys.register import copies_in
lazy from dip_hf.release import tracing
lazy from dip_hf.suspects.choice import class_map_of, headers_of
lazy from dip_hf.suspects.endpoint import Endpoint
lazy from dip_hf.suspects.local import LocalModel
lazy from dip_hf.suspects.recorded import Recorded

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
    add("--timeout", type=float, metavar="SECONDS", help="for each whole reply (default: 60)")
    add("--max-requests", type=int, metavar="N", help="retries included (default: 4 x queries)")
    add("--top-logprobs", type=int, metavar="N", help="in soft mode (default: 20 for chat, else 5)")
    add("--max-tokens", type=int, metavar="N", help="how far a model may reason (default: 4096)")
    add("--system-prompt", metavar="TEXT", help="for a chat model, in place of the dataset's")
    add("--header", action="append", metavar="NAME:VALUE", help="for each request; never saved")
    add("--body", type=json_object, metavar="JSON", help="further fields for each request")
    add("--device-map", metavar="MAP", help="for a local model (default: auto)")


def _add_scoring(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("scoring").add_argument
    add("--queries", type=int, metavar="N", help=QUERIES_HELP)
    add(
        "--looks",
        type=int,
        metavar="N",
        help="how many audits you run in all (default: those on record)",
    )
    add(
        "--class-map",
        action="append",
        metavar="THEIRS=OURS",
        help="if the matched classes are wrong",
    )
    add("--prompt-template", metavar="TEXT", help="makes a generator classify: 'Topic of {text}:'")


def _suspect(args: Namespace) -> Any:
    if args.endpoint:
        names = ("model", "token_variable", "concurrency", "timeout", "max_requests", "body")
        headers = headers_of(args.header or ())
        more = given(args, *names, "top_logprobs", "max_tokens")
        return Endpoint(args.endpoint, headers=headers, **more)

    return LocalModel(args.model, **given(args, "device_map", "max_tokens")) if args.model else None


def _class_map(args: Namespace) -> dict[str, str | None]:

    return class_map_of(args.class_map or ())


def _scoring(args: Namespace) -> dict[str, Any]:
    return given(args, "queries", "looks", "prompt_template", "system_prompt") | {
        "class_map": _class_map(args)
    }


def _verify_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--key", type=Path, required=True, metavar="FILE")
    add("--answers", type=Path, metavar="FILE", help="score recorded answers instead of asking")
    add("--record", type=Path, metavar="FILE", help="save answers here, and resume from them")
    add("--html", type=Path, metavar="FILE", help="write the shareable report")
    add("--dataset-name", dest="dataset", metavar="NAME", help="for the report, if not in the key")
    add("--owner", metavar="NAME", help="the same")
    add("--evidence", type=Path, metavar="FILE", help="write the bundle that discloses the key")
    _add_suspect(parser)
    _add_scoring(parser)


def _verify_with_record(key: Key, suspect: Any, path: Path, options: dict[str, Any]) -> Report:
    """An endpoint's answers are kept beside the key. Only an unfinished audit is resumed,
    because the model behind a URL can change."""
    asked = (
        key.commitment,
        suspect.identity,
        options.get("prompt_template"),
        options.get("queries"),
        options.get("system_prompt"),
        suspect.settings,
    )
    stem = f"{path.name}.{hashlib.sha256(repr(asked).encode()).hexdigest()[:8]}"
    record = path.with_name(f"{stem}.unfinished.jsonl")
    print(
        f"{'Resuming from' if record.exists() else 'Saving answers in'} {record}", file=sys.stderr
    )
    report = verification.verify(key, suspect, record=record, **options)
    if report.folds:
        done = record.rename(path.with_name(f"{stem}.{report.time[:19].replace(':', '')}.jsonl"))
        print(f"The answers are in {done}", file=sys.stderr)
    return report


def verify(args: Namespace) -> Result:
    """Test whether a model has learnt from a marked release."""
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
    report = replace(report, names=report.names | given(args, "dataset", "owner"))
    if args.evidence:
        Evidence.of(key, report).save(args.evidence)
        print(f"Wrote {args.evidence}. {WARNING}", file=sys.stderr)
    if args.html:
        with args.html.open("x", encoding="utf-8", errors="replace") as file:
            file.write(report.to_html())
    return Result(str(report), report.to_dict())


def _queries_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--key", type=Path, required=True, metavar="PATH", help="a key, or a folder of them")
    add(
        "-o",
        "--output",
        type=Path,
        help="a new .jsonl, .csv or .xlsx file, or folder for images (default: print)",
    )
    add("--queries", type=int, metavar="N", help=QUERIES_HELP)
    add("--losses", action="store_true", help="the rows of a silent key, to add a loss to each")
    add("--prompt-template", metavar="TEXT", help="wrap each query, as `verify` would")


def queries(args: Namespace) -> Result:
    """Export the queries, to ask them by any route. They lead to the marked rows."""
    if not (keys := [key for each in copies_in([args.key]).values() for key in each]):
        raise DipError(f"There is no key in {args.key}.")
    found = records_for(keys, args.queries, args.prompt_template, losses=args.losses)
    if args.output is None:
        return Result(as_lines(found).rstrip(), {"queries": found})
    export(keys[0], found, args.output)
    text = (
        f"Wrote {len(found)} queries to {args.output}. Keep them private: they lead to the marked "
        f"rows. {example_answer(keys[0], found, bool(args.prompt_template))} Then run "
        f"`dip-hf {'trace' if args.key.is_dir() else 'verify'} --answers`."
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
    add("--answers", type=Path, metavar="FILE", help="to the queries of all keys")
    add("--evidence", type=Path, metavar="FILE", help="write the bundle of each buyer who is named")
    _add_suspect(parser)
    _add_scoring(parser)
    add_reading(parser)


def trace(args: Namespace) -> Result:
    """Name the buyer whose copy is behind a model or a leaked file."""
    if sum(map(bool, (args.leak, args.answers, args.model or args.endpoint))) != 1:
        raise DipError("Name one suspect: --model, --endpoint, --answers or --leak.")
    if args.evidence and args.leak:
        raise DipError("Evidence holds a model's answers. For a file, the file is the evidence.")
    if args.evidence:
        check_new(args.evidence, "file")
    leak = open_input(args.leak, args, needs_labels=False) if args.leak else None
    suspect = Recorded(args.answers) if args.answers else _suspect(args)
    found = tracing.trace(copies_in(args.keys), suspect, leak=leak, **_scoring(args))
    for rank, lead in enumerate(found.leads[: len(found.buyers)] if args.evidence else ()):
        path = (
            args.evidence.with_stem(f"{args.evidence.stem}-{rank + 1}") if rank else args.evidence
        )
        assert lead.evidence is not None
        lead.evidence.save(path)
        print(f"Wrote {path}, for {printable(lead.buyer)}. {WARNING}", file=sys.stderr)
    return Result(str(found), found.to_dict())


def _check_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("evidence", type=Path, metavar="EVIDENCE", help="from `verify --evidence`")
    add = parser.add_argument_group("what you know from others than the owner").add_argument
    add("--commitment", help="the one that was published with the release")
    add("--nonce", metavar="TEXT", help="the one that a third party picked")
    add("--authority", type=Path, metavar="FILE", help="a timestamp authority's root certificate")
    add("--files", type=Path, metavar="PATH", help="the release as it was delivered")
    add("--prompt-template", metavar="TEXT", help="one that you accept as not tailored to the key")
    add("--class-map", action="append", metavar="THEIRS=OURS", help="the same")
    _add_suspect(parser)


def check(args: Namespace) -> Result:
    """Check an evidence bundle offline, or replay its queries against the live suspect."""
    evidence = Evidence.load(args.evidence)
    known = given(args, "nonce", "authority", "files", "prompt_template", "system_prompt", "body")
    found = evidence.check(args.commitment, _suspect(args), class_map=_class_map(args), **known)
    told = evidence.transcript
    chosen = {
        "nonce": evidence.key.nonce,
        "class_map": told.class_map,
        "prompt_template": told.prompt_template,
        **told.added,
    }
    return Result(str(found), chosen | found.to_dict(), int(not found.holds))


COMMANDS = (
    (verify, _verify_arguments),
    (queries, _queries_arguments),
    (trace, _trace_arguments),
    (check, _check_arguments),
)
