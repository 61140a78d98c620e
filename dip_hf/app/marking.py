"""The tab that marks a file."""

import gzip
import json
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from dip_hf.app.form import Form, Outcome
from dip_hf.app.labels import NO_LABELS
from dip_hf.app.wording import parts
from dip_hf.common.errors import DipError, Remedy
from dip_hf.common.progress import stage
from dip_hf.data.formats.reading import Reading
from dip_hf.data.opening import open_source
from dip_hf.data.source import Source
from dip_hf.marking.modes import mark_source
from dip_hf.marking.options import Options
from dip_hf.marking.rate import HIGHEST_RATE
from dip_hf.release.preview import preview_section
from dip_hf.training.quick import quick_check

SHOWN_ROWS, MOST_COLUMNS = 6, 200
MOST_PUBLIC_BYTES = 200 * 2**20


def _refuse_swelling(path: Path) -> None:
    """A small packed file can unpack to any size. A damaged one is left to its reader."""
    import pyarrow.parquet as pq

    size = 0
    with suppress(OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile):
        if zipfile.is_zipfile(path):
            size = sum(member.file_size for member in zipfile.ZipFile(path).infolist())
        elif path.suffix.lower() == ".gz":
            size = gzip.open(path).seek(MOST_PUBLIC_BYTES + 1)  # noqa: SIM115
        elif path.suffix.lower() == ".parquet":
            found = pq.read_metadata(path)
            size = sum(found.row_group(n).total_byte_size for n in range(found.num_row_groups))
    if size > MOST_PUBLIC_BYTES:
        raise DipError(
            f"{path.name} unpacks to over {MOST_PUBLIC_BYTES >> 20} MiB, the limit here."
        )


def source_of(form: Form, field: str = "data") -> Source:
    stage(f"Reading {(path := form.path(field)).name}")
    if form.public:
        _refuse_swelling(path)
    given = form.texts("encoding", "delimiter") | form.numbers("header_row")
    given |= {"delimiter": "\t"} if given.get("delimiter") == "tab" else {}
    if given.get("delimiter", ",") not in (",", ";", "|", "\t"):
        raise DipError("A delimiter is a comma, a semicolon, a bar or a tab.")
    names = tuple(form.texts("input_column", "second_column", "label_column").values())
    return open_source(path, Reading(**given, names=names, needs_labels=field == "data"))


def _options(form: Form) -> Options:
    percent = form.number("rate", float)
    if not 0 < (percent or 0) <= 100 * HIGHEST_RATE:
        limit = f"The share of rows must be above 0, and at most {100 * HIGHEST_RATE:g} percent."
        raise DipError(limit, Remedy("rate", Options.rate, "The usual one is {}."))
    given = form.texts(
        "label_column", "task", "mode", "trigger", "selection", "dataset_name", "owner"
    )
    given |= {"mode": "silent", "relabel": True} if given.get("mode") == "relabel" else {}
    if unlabelled := form.lines("unlabelled"):
        given["unlabelled"] = [each for each in unlabelled if each != NO_LABELS]
    inputs = [*form.texts("input_column", "second_column").values()] or None
    given = {"dataset_name": form.path("data").name} | given
    return Options(rate=percent / 100, input_column=inputs, **given)


def columns(form: Form) -> Outcome:
    return Outcome("", more={"columns": source_of(form).head.column_names[:MOST_COLUMNS]})


def strength(form: Form) -> Outcome:
    options = _options(form)
    return Outcome(parts.strength(quick_check(source_of(form), options)))


def mark(form: Form) -> Outcome:
    options, source, name = _options(form), source_of(form), form.path("data").name
    stage("Choosing and marking rows")
    marked = mark_source(source, options)
    buyer = form.text("buyer") or ""
    key = marked.key.having(names=marked.key.names.model_copy(update={"buyer": buyer}))
    suffix = "".join(Path(name).suffixes[-2 if name.lower().endswith(".gz") else -1 :])
    stem = f"{name.removesuffix(suffix)}-{key.commitment[:8]}"
    stage("Writing the release")
    source.write(marked.edits, output := form.folder / f"{stem}{suffix}")
    files = {f"{stem}.key": json.dumps(key.disclosed()).encode(), output.name: output.read_bytes()}
    return Outcome(parts.marked(*files) + preview_section(marked, SHOWN_ROWS), files)
