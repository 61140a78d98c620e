"""Answers in a file: those that an audit saves as they arrive, and those from any other route."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from dip_hf.common.errors import DipError, Remedy
from dip_hf.common.private import MAX_KEY_BYTES
from dip_hf.common.words import any_words
from dip_hf.media.sheets import workbook_as_csv
from dip_hf.suspects.base import Access, Answers, Scope, Suspect, plain_answer
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import Request, ScoreRow

HEADER = "dip_hf_answers"
# Queries take turns among marks and classes, so real answers come in short runs, or are all alike.
LONG_RUN, MOSTLY_ONE_ANSWER = 8, 0.85
_ANSWER_NAMES = (
    "loss",
    "answer",
    "prediction",
    "response",
    "output",
    "completion",
    "reply",
    "label",
)


def query_id(commitment: str, number: int) -> str:
    """Part of the commitment ties an answer to its key. The letter keeps it text in a sheet."""
    return f"q{number}-{commitment[:8]}"


class Recorded(Suspect):
    """A file of answers: JSON Lines, a JSON list, CSV or Excel. docs/audits.md has the format."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.records = _read_records(self.path)
        first = self.records[0][1] if self.records else None
        self.header: dict[str, Any] = {}
        if isinstance(first, dict) and HEADER in first:
            self.header = self.records.pop(0)[1]
        told = f", from {str(self.header['suspect'])[:200]}" if "suspect" in self.header else ""
        self.description = f"recorded answers{told}"
        self.answers = cache(self._answers)

    def of_key(self, commitment: str) -> Recorded:
        """Of a file with the answers for several keys, those for one."""
        own = copy(self)
        suffix = query_id(commitment, 0).removeprefix("q0")
        own.records = [each for each in self.records if (_id_of(each[1]) or "").endswith(suffix)]
        own.answers = cache(own._answers)
        return own

    @property
    def prompt_template(self) -> str | None:
        template = self.header.get("prompt_template")
        return template if isinstance(template, str) else None

    @property
    def added(self) -> dict[str, Any]:
        return added if isinstance(added := self.header.get("added"), dict) else {}

    def access(self, like: ScoreRow) -> Access:
        first = self.records[0][1] if self.records else None
        names = {str(name).strip().lower() for name in first} if isinstance(first, dict) else ()
        losses = self.header.get("losses") or "loss" in names or "row" in names
        return "losses" if losses else "answers"

    def queries_asked(self, scope: Scope) -> int:
        """An audit's own record says so. Otherwise missing answers count as failed."""
        found = self.answers(scope.commitment, scope.key_queries)
        if not found or (not self.header and all(each is None for each in found.values())):
            raise DipError(
                f"{self.path} holds no answers. Fill them in, save it, and choose it again."
            )
        planned = str(self.header.get("queries"))
        return max(int(planned) if planned.isdecimal() else scope.queries, max(found) + 1)

    def _answers(self, commitment: str, limit: int) -> dict[int, Answer]:
        """By query number. `limit` is the number of queries in the key."""
        if self.header.get("commitment", commitment) != commitment:
            raise DipError(f"{self.path} holds answers to the queries of another key.")
        numbers = {query_id(commitment, n): n for n in range(limit)} | {
            str(n): n for n in range(limit)
        }
        found: dict[int, Answer] = {}
        ids = {_id_of(record) for _, record in self.records}
        if "1" in ids and "0" not in ids:
            raise DipError(
                f"The ids in {self.path} seem to count from 1. Keep those of the queries."
            )
        for position, (line, record) in enumerate(self.records):
            name, answer = _id_and_answer(record, position, f"{self.path}, line {line}")
            if name not in numbers:
                raise DipError(f"{self.path}, line {line}: {name[:40]!r} is no query of this key.")
            earlier = found.get(numbers[name])
            # Choosing between two answers would let the file's author pick the better one.
            if earlier is not None and answer is not None and earlier != answer:
                raise DipError(f"{self.path}, line {line}: query {name} has two different answers.")
            found[numbers[name]] = earlier if answer is None else answer
        return found

    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        found = self.answers(scope.commitment, scope.key_queries)
        if self.records and not any(_id_of(record) for _, record in self.records):
            self._check_order(list(found.values()), scope.queries)
        for position, (line, record) in enumerate(self.records):
            number = int(re.findall(r"\d+", _id_of(record) or str(position))[0])
            if number in requests and not _is_about(record, requests[number]):
                raise DipError(
                    f"{self.path}, line {line}: the input is not that of this key's query "
                    f"{number}. The answers are for another key, or in another order."
                )
        return ((number, found.get(number)) for number in requests)

    def _check_order(self, answers: list[Answer], queries: int) -> None:
        """Without ids, a lost line or a sorted sheet would put answers beside other queries."""
        keep = "Keep the id of each query beside its answer."
        if len(answers) < queries:
            raise DipError(
                f"{self.path} has {len(answers)} answers without ids, for {queries} queries. "
                f"{keep}",
                Remedy("queries", len(answers), "If you asked only the first ones, give {}."),
            )
        runs = [str(answer).casefold() for answer, _ in groupby(answers)]
        numbers = [each for each in answers if isinstance(each, int | float)]
        is_grouped = 1 < len(runs) == len(set(runs)) <= len(answers) / LONG_RUN
        values: list[Any] = numbers or runs
        in_order = values in (sorted(values), sorted(values, reverse=True))
        usual = max(len(list(run)) for _, run in groupby(answers)) / len(answers)
        if (is_grouped or (in_order and len(runs) > LONG_RUN)) and usual < MOSTLY_ONE_ANSWER:
            raise DipError(f"The answers in {self.path} have no ids, and are sorted. {keep}")


def _fields(record: Any) -> dict[str, Any]:
    items = record.items() if isinstance(record, dict) else ()
    return {str(name).strip().lower(): value for name, value in items}


def _id_of(record: Any) -> str | None:
    fields = _fields(record)
    return str(fields["id"]).strip().lower() if "id" in fields else None


def _is_about(record: Any, request: Request) -> bool:
    """Whether the input beside an answer, if there is one, has the query's words."""
    given = _fields(record).get("input")
    if not (given and isinstance(request.input, str | tuple | list)):
        return True
    ours, theirs = ("".join(any_words(_text_in(each))) for each in (request.input, given))
    # One of the two may be wrapped in a prompt template.
    return ours in theirs or theirs in ours


def _text_in(item: Any) -> str:
    if isinstance(item, dict):
        return _text_in(item.get("content"))
    return " ".join(map(_text_in, item)) if isinstance(item, list | tuple) else str(item)


def _id_and_answer(record: Any, position: int, place: str) -> tuple[str, Answer]:
    if not isinstance(record, dict):
        return str(position), plain_answer(record)
    fields = _fields(record)
    names = [name for name in _ANSWER_NAMES if name in fields]
    if not names and "id" in fields:
        raise DipError(f"{place} has no field named 'answer'.")
    return _id_of(record) or str(position), plain_answer(fields[names[0]] if names else record)


def _read_records(path: Path) -> list[tuple[int, Any]]:
    """Each record with its line number."""
    try:
        if path.stat().st_size > MAX_KEY_BYTES:
            raise DipError(f"{path} is over the limit of {MAX_KEY_BYTES >> 20} MiB for answers.")
        if path.suffix.lower() == ".xlsx":
            return _read_sheet(workbook_as_csv(path.read_bytes(), str(path)), path)
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise DipError(f"Cannot read the answers {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DipError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if path.suffix.lower() in (".csv", ".tsv"):
        return _read_sheet(text, path)
    with suppress(ValueError, RecursionError):
        whole = json.loads(text)
        if isinstance(whole := whole.get("answers") if isinstance(whole, dict) else whole, list):
            return list(enumerate(whole, start=1))
    records, lines = [], text.split("\n")
    for number, line in enumerate(lines, start=1):
        try:
            records += [(number, json.loads(line))] if line.strip() else []
        except ValueError, RecursionError:
            # A kill can leave half of the last line of an audit's own file.
            if number < len(lines) or HEADER not in lines[0]:
                raise DipError(f"{path}, line {number} is not JSON.") from None
    return records


def _read_sheet(text: str, path: Path) -> list[tuple[int, Any]]:
    csv.field_size_limit(MAX_KEY_BYTES)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        for header in reader:
            names = {cell.strip().lower() for cell in header}
            if "id" in names and names & {"answer", "loss"}:
                rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
                if long := [line for line, row in rows if "".join(row[len(header) :]).strip()]:
                    raise DipError(f"{path}, line {long[0]} has more cells than the header.")
                cells = [(line, [*row, *[""] * len(header)]) for line, row in rows]
                return [(n, dict(zip(header, map(_cell, row), strict=False))) for n, row in cells]
    raise DipError(f"{path} has no header row with the columns 'id' and 'answer' or 'loss'.")


def _cell(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), list | dict):
            return value
    return text if text.strip() else None


class Journal:
    """Saves each answer as it arrives, so that an interrupted audit asks nothing twice."""

    def __init__(self, path: Path, header: dict[str, Any], scope: Scope) -> None:
        self.path, self.header = path, {HEADER: 1, **header}
        self.known: dict[int, Answer] = {}
        if path.exists() and path.stat().st_size:
            earlier = Recorded(path)
            if earlier.header != self.header:
                raise DipError(
                    f"{path} is not the record of this key, suspect, template and query count. "
                    "Name a new file for the answers."
                )
            answers = earlier.answers(scope.commitment, scope.key_queries)
            self.known = {number: a for number, a in answers.items() if a is not None}

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Yields a function that appends one answer."""
        # Answers to triggered queries give the targets away.
        with open(self.path, "a+b", 0, opener=lambda p, flags: os.open(p, flags, 0o600)) as file:

            def append(record: dict[str, Any]) -> None:
                file.write(json.dumps(record).encode() + b"\n")

            file.seek(0)
            file.truncate(whole_lines := file.read().rfind(b"\n") + 1)
            if not whole_lines:
                append(self.header)
            commitment = self.header["commitment"]
            yield lambda n, answer: append({"id": query_id(commitment, n), "answer": answer})
