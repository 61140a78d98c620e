"""What the app's buttons do. Each gets text and returns HTML, and keeps nothing."""

import base64
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dip_hf.app.demo import run_demo
from dip_hf.audit.queries import as_lines, records
from dip_hf.audit.verification import verify
from dip_hf.common.errors import DipError
from dip_hf.common.pages import macros
from dip_hf.data.opening import open_source
from dip_hf.keys.key import Key
from dip_hf.marking.modes import mark_source
from dip_hf.marking.options import Options
from dip_hf.release.preview import preview_section
from dip_hf.suspects.endpoint import Endpoint
from dip_hf.suspects.recorded import Recorded

MAX_FILE_BYTES = 20 * 2**20
# Compressed formats are left to the command line: a small one can unpack to any size.
PUBLIC_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".txt")
SHOWN_ROWS = 8

parts = macros("app/parts.html")


def _in_a_private_folder(action: Callable[..., str]) -> Callable[..., str]:
    def run(self: Any, *values: Any) -> str:
        with tempfile.TemporaryDirectory(prefix="dip-hf-app-") as folder:
            try:
                return action(self, Path(folder), *values)
            except DipError as error:
                return parts.message(str(error).replace(f"{folder}/", ""))

    # Not `functools.wraps`: Gradio would read the folder in the signature as one more input.
    run.__name__ = action.__name__
    return run


def _receive(sent: str, folder: Path, what: str) -> Path:
    """`sent` is what the page's script made of a chosen file: its name and content, as JSON."""
    try:
        name, content = json.loads(sent)
        suffix = Path(name).suffix.lower()
        too_large = content is None or len(content) * 3 / 4 > MAX_FILE_BYTES + 2
        data = b"" if too_large else base64.b64decode(content)
    except (ValueError, TypeError):
        raise DipError(f"Choose the {what} file first.") from None
    if too_large:
        raise DipError(
            f"The app takes files up to {MAX_FILE_BYTES >> 20} MiB. Use `dip-hf` itself."
        )
    # The visitor's file name is never a path here.
    path = folder / (what + (suffix if suffix[1:].isalnum() and len(suffix) < 10 else ""))
    path.write_bytes(data)
    return path


def _downloads(*files: tuple[str, str, bytes]) -> str:
    return parts.downloads([(t, name, base64.b64encode(c).decode()) for t, name, c in files])


def demonstrate() -> tuple[str, ...]:
    release, outcomes = run_demo()
    said = (
        f"Marked {release.rows_changed} of {release.rows:,} handwritten digits with a fresh key, "
        f"and trained two models. Their accuracies are {outcomes[0].accuracy:.1%} and "
        f"{outcomes[1].accuracy:.1%}."
    )
    return said, *(parts.heading(o.title) + o.report.to_section() for o in outcomes)


class Actions:
    def __init__(self, *, public: bool) -> None:
        self.public = public

    @_in_a_private_folder
    def queries(self, folder: Path, key: str) -> str:
        found = records(Key.load(_receive(key, folder, "key")))
        return _downloads(("Download the queries", "queries.jsonl", as_lines(found).encode()))

    @_in_a_private_folder
    def verify(
        self, folder: Path, key: str, answers: str, model: str, url: str, template: str, looks: int
    ) -> str:
        model, url = (model or "").strip(), (url or "").strip()
        if self.public and (model or url):
            raise DipError(
                "This public app takes recorded answers only. Run `dip-hf app` yourself."
            )
        loaded = Key.load(_receive(key, folder, "key"))
        if answers and (model or url):
            raise DipError("Give either an answers file or a model, not both.")
        suspect: Any = Endpoint(url, model or None) if url else model
        suspect = suspect or Recorded(_receive(answers, folder, "answers"))
        report = verify(loaded, suspect, looks=looks, prompt_template=template or None)
        html = report.to_html().encode(errors="replace")
        return _downloads(("Download this report", "report.html", html)) + report.to_section()

    @_in_a_private_folder
    def mark(
        self, folder: Path, data: str, percent: float, inputs: str, label: str, task: str
    ) -> str:
        path = _receive(data, folder, "data")
        if self.public and path.suffix not in PUBLIC_SUFFIXES:
            raise DipError(f"This public app reads {', '.join(PUBLIC_SUFFIXES)}.")
        options: dict[str, Any] = {"input_column": inputs or None, "label_column": label or None}
        options |= {"task": None if task == "inferred" else task, "rate": (percent or 0) / 100}
        source = open_source(path)
        marked = mark_source(source, Options(**options))
        source.write(marked.edits, output := folder / f"marked{path.suffix}")
        marked.key.save(key := folder / "owner.key")
        links = _downloads(
            ("1. Download the key, and keep it private", key.name, key.read_bytes()),
            ("2. Download the marked file", output.name, output.read_bytes()),
        )
        return links + preview_section(marked, SHOWN_ROWS)
