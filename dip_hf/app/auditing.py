"""The tabs that verify a suspect, and that check someone else's evidence."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from dip_hf.app.form import Form, Outcome
from dip_hf.app.labels import LABELS
from dip_hf.app.marking import source_of
from dip_hf.app.wording import parts
from dip_hf.audit import verification
from dip_hf.audit.evidence import WARNING, Evidence
from dip_hf.audit.looks import AUDIT
from dip_hf.audit.queries import as_files, example_answer, records_for
from dip_hf.audit.report import Report
from dip_hf.common.errors import DipError
from dip_hf.common.private import parsed, read_lines
from dip_hf.common.progress import stage
from dip_hf.keys.key import Key
from dip_hf.keys.register import Copies, by_buyer
from dip_hf.release.tracing import trace
from dip_hf.suspects.base import Suspect
from dip_hf.suspects.choice import class_map_of, headers_of
from dip_hf.suspects.endpoint import Endpoint
from dip_hf.suspects.local import LocalModel
from dip_hf.suspects.recorded import Recorded


def _secret_files(form: Form, field: str, what: str) -> list[tuple[str, Any]]:
    if not form.keys:
        raise DipError(f"Choose a file for “{LABELS[field]}” first.")
    return [(name, parsed(content, name, what)) for name, content in form.keys]


def _copies(form: Form) -> Copies:
    """The browser keeps each key's record of audits, which stands beside it for this run."""
    earlier, keys = form.record("audits"), {}
    for number, (name, content) in enumerate(_secret_files(form, "key", "key")):
        key = Key.from_dict(content, name).found_at(form.folder / name)
        keys[Path(str(number), name)] = key
        if (record := key.file_beside("audits")) and record.name in earlier:
            record.write_text(str(earlier[record.name]), "utf-8")
    return by_buyer(keys)


def _audits(form: Form) -> dict[str, Any]:
    def brief(record: Path) -> str:
        """Without the suspects' names and the verdicts."""
        lines = (json.dumps({n: each[n] for n in (AUDIT, "keys")}) for each in read_lines(record))
        return "".join(f"{line}\n" for line in dict.fromkeys(lines))

    return {"audits": {record.name: brief(record) for record in form.folder.glob("*.audits")}}


def _suspect(form: Form) -> Suspect:
    route, model = form.text("route"), form.text("model")
    suspect: Suspect
    if route not in ("model", "endpoint"):
        suspect = Recorded(form.path("answers"))
        form.path("answers").unlink()
    elif form.public:
        raise DipError("This public app takes recorded answers only. Run `dip-hf app` yourself.")
    elif route == "endpoint":
        headers = headers_of(form.lines("headers"))
        given: dict[str, Any] = form.numbers("timeout", "max_tokens") | {
            "body": form.record("body")
        }
        suspect = Endpoint(
            form.text("url") or "", model, token=form.text("token"), headers=headers, **given
        )
    elif model:
        stage("Loading the model")
        suspect = LocalModel(model, **form.numbers("max_tokens"))
    else:
        raise DipError(f"Fill in “{LABELS['model']}” first.")
    if name := form.text("suspect_name"):
        suspect.description = f"{name} ({suspect.description})"
    return suspect


def _asking(form: Form) -> dict[str, Any]:
    given = form.texts("prompt_template", "system_prompt")
    return given | {"class_map": class_map_of(form.lines("class_map"))}


def queries(form: Form) -> Outcome:
    keys = [key for each in _copies(form).values() for key in each]
    losses, template = form.text("evidence_kind") == "losses", form.texts("prompt_template")
    found = records_for(keys, form.number("queries"), *template.values(), losses=losses)
    files, stem = as_files(keys[0], found), f"queries-{keys[0].commitment[:8]}"
    if len(files) > 2:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(f"{stem}/{name}", content)
        files = {"queries.zip": packed.getvalue()}
    files = {name.replace("queries", stem): content for name, content in files.items()}
    example = example_answer(keys[0], found, bool(template))
    return Outcome(parts.queries(len(found), [*files], example), files)


def verify(form: Form) -> Outcome:
    copies, given = _copies(form), _asking(form) | form.numbers("queries", "looks")
    keys = [key for each in copies.values() for key in each]
    if form.text("route") == "leak":
        found = trace(copies, leak=source_of(form, "leak"), **form.numbers("looks"))
        return Outcome(parts.traced(found), more=_audits(form))
    if len(keys) == 1:
        report = verification.verify(keys[0], _suspect(form), **given)
        html, audits = "", [(report, Evidence.of(keys[0], report))]
    else:
        found = trace(copies, _suspect(form), **given)
        named = found.leads[: len(found.buyers) or 1]
        html = parts.traced(found)
        audits = [(lead.report, lead.evidence) for lead in named if lead.report and lead.evidence]
    files: dict[str, bytes] = {}
    for report, evidence in audits:
        own = _files_of(report := _named(report, form), evidence)
        files |= own
        html += report.to_section() + parts.audit_files(*own, WARNING)
    return Outcome(html, files, _audits(form))


def _named(report: Report, form: Form) -> Report:
    given = {"dataset": form.text("dataset_name"), "owner": form.text("owner")}
    return replace(report, names=report.names | {n: text for n, text in given.items() if text})


def _files_of(report: Report, evidence: Evidence) -> dict[str, bytes]:
    tag = report.commitment[:8]
    texts = {f"report-{tag}.html": report.to_html(), f"evidence-{tag}.json": evidence.to_json()}
    return {name: text.encode(errors="replace") for name, text in texts.items()}


def check(form: Form) -> Outcome:
    name, content = _secret_files(form, "evidence", "evidence bundle")[0]
    known = _asking(form) | form.texts("nonce") | {"body": form.record("body")}
    known |= {field: form.path(field) for field in ("authority", "files") if field in form.paths}
    live = _suspect(form) if form.text("route") in ("model", "endpoint") else None
    found = Evidence.from_dict(content, name).check(form.text("commitment"), live, **known)
    return Outcome(parts.checked(found) + (found.report.to_section() if found.holds else ""))
