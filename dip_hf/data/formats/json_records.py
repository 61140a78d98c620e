"""JSON Lines, a JSON list of objects, or an object that holds such a list."""

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from dip_hf.common.errors import DipError
from dip_hf.common.types import Row
from dip_hf.data.formats.encoded import decoded
from dip_hf.data.formats.reading import MAX_RECORD_CHARACTERS, Reading
from dip_hf.data.formats.records import BOM, RecordFile, suffix_of
from dip_hf.kinds.cells import cell_at
from dip_hf.kinds.columns import plain_name
from dip_hf.kinds.schema import FAMILIAR_NAMES

_decode = json.JSONDecoder().raw_decode
_BLANK = re.compile(r"\s*")
_BETWEEN = re.compile(r"[\s,:]*")
_LIST_OF_RECORDS = re.compile(r"\s*\[\s*(?=\{)")
_AFTER_A_RECORD = re.compile(r"\s*(?:,\s*|\]\s*\Z)")
Span = tuple[int, int]


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def _members(text: str, at: int) -> dict[Any, Span]:
    """Where each value of the valid object or list at `at` stands, by key or position."""
    spans: dict[Any, Span] = {}
    keyed = text[at] == "{"
    at += 1
    while text[at := _skip(_BETWEEN, text, at)] not in "]}":
        key: Any = len(spans)
        if keyed:
            key, at = _decode(text, at)
            at = _skip(_BETWEEN, text, at)
        spans[key] = (at, at := _decode(text, at)[1])
    return spans


class JsonRecords(RecordFile):
    names: Sequence[str] = ()
    """Set if the rows are lists."""
    # The comma of a list, or all up to the next record. The last of a list has neither.
    TAIL = re.compile(r"\s*,\s*|\s*(?=[{\[]|\Z)|")

    @classmethod
    def has_lines(cls, path: Path, reading: Reading) -> bool:
        """A file that is one object, or a list of lists, has to be read whole."""
        text = next(decoded(path, reading, MAX_RECORD_CHARACTERS), "").removeprefix(BOM).lstrip()
        try:
            return bool(_LIST_OF_RECORDS.match(text)) or (
                text.startswith(("{", "[")) and bool(text[_decode(text)[1] :].strip())
            )
        except RecursionError, ValueError:
            return False

    def parse(self) -> None:
        head = self.block.head
        self.is_list = head.is_list if head else bool(_LIST_OF_RECORDS.match(self.text, self.start))
        found = self._list_values() if self.is_list and not self.is_whole else self._values()
        if self.is_whole:
            top = list(islice(found, 2))
            found = chain(self._unwrapped(*top[0]) if len(top) == 1 else top, found)
        found = self._with_names(self.unbroken(found))
        self.spans, cells = array("q"), dict[str, list[Any]]()
        for batch in self.batches(found):
            records, spans = zip(*batch, strict=True)
            if odd := [span for record, span in batch if not isinstance(record, dict)]:
                raise self.broken(self.line_at(odd[0][0]), "a record must be a JSON object")
            for name in dict.fromkeys(chain(cells, *records)):
                if name not in cells:
                    cells[name] = [None] * (len(self.spans) // 2)
                cells[name] += [record.get(name) for record in records]
            self.spans.extend(chain.from_iterable(spans))
        self.table = pa.table({name: self._column(cells.pop(name)) for name in list(cells)})

    def _with_names(self, found: Iterator[tuple[Any, Span]]) -> Iterator[tuple[Any, Span]]:
        """Rows that are lists get the names of a first row or of pandas, or else 1, 2, ..."""
        top = list(islice(found, 1))
        if not (top and isinstance(top[0][0], list)):
            return chain(top, found)
        first, head = top[0][0], self.block.head
        self.names = head.names if head else self.names
        known = {*FAMILIAR_NAMES, *map(plain_name, self.reading.names)}
        is_header = all(isinstance(name, str) for name in first) and known & set(
            map(plain_name, first)
        )
        if not (self.names or head) and is_header:
            self.names, top = first, []
        self.names = self.names or [str(place + 1) for place in range(len(first))]
        return ((self._named(row, span), span) for row, span in chain(top, found))

    def _named(self, row: object, span: Span) -> Row:
        if not (isinstance(row, list) and len(row) == len(self.names)):
            raise self.broken(self.line_at(span[0]), f"a row must be a list of {len(self.names)}")
        return dict(zip(self.names, row, strict=True))

    def _cells(self, raw: str) -> dict[str, Span]:
        spans = _members(raw, 0)
        return dict(zip(self.names, spans.values(), strict=True)) if self.names else spans

    @classmethod
    def whole_part(cls, text: str) -> str:
        """A list may have no line ends, and a record that is cut short is noticed anyway."""
        return super().whole_part(text) or text

    def joined(self, records: Sequence[str]) -> str:
        return (
            "".join(f",{raw}" for raw in records) + "]" if self.is_list else super().joined(records)
        )

    def lead(self, row: int) -> str:
        if not self.is_list:
            return ""
        before = self.text[self.spans.item(row - 1, 1) if row else 0 : self.spans.item(row, 0)]
        return before if "," in before else ""

    def _value(self, at: int, *, by_line: bool) -> tuple[Any, Span]:
        try:
            value, end = _decode(self.text, at)
        except json.JSONDecodeError as error:
            line = self.line_at(at) if by_line else error.lineno
            raise self.broken(line, f"this is not valid JSON ({error.msg})") from None
        except RecursionError, ValueError:
            raise self.broken(self.line_at(at), "the JSON is too deep or too long") from None
        return value, (at, end)

    def _values(self) -> Iterator[tuple[Any, Span]]:
        at = self.start
        while (at := _skip(_BLANK, self.text, at)) < len(self.text):
            # In JSON Lines, a record that is cut short is noticed only on the next line.
            by_line = at > self.start or not self.is_whole or suffix_of(self.path) != ".json"
            yield (found := self._value(at, by_line=by_line))
            at = found[1][1]

    def _list_values(self) -> Iterator[tuple[Any, Span]]:
        """A record counts once what follows it is in the block too."""
        before = _AFTER_A_RECORD if self.block.head else _LIST_OF_RECORDS
        after = before.match(self.text, end := self.start)
        while after and "]" not in after[0]:
            found = self._value(after.end(), by_line=False)
            if after := _AFTER_A_RECORD.match(self.text, end := found[1][1]):
                yield found
        if not after:
            raise self.broken(self.line_at(end), "a comma or the list's end is missing")

    def _unwrapped(self, value: Any, span: Span) -> list[tuple[Any, Span]]:
        if isinstance(value, list):
            return list(zip(value, _members(self.text, span[0]).values(), strict=True))
        members = value.items() if isinstance(value, dict) else ()
        lists = [
            name
            for name, v in members
            if isinstance(v, list) and v and isinstance(v[0], dict | list)
        ]
        if len(lists := ["train"] if "train" in lists else lists) != 1:
            raise DipError(
                f"{self.path} must hold one list of records, or one record on each line."
            )
        if isinstance(value[lists[0]][0], list) and isinstance(value.get("columns"), list):
            self.names = list(map(str, value["columns"]))
        return self._unwrapped(value[lists[0]], _members(self.text, span[0])[lists[0]])

    def _column(self, values: list[Any]) -> pa.Array:
        """Irregular records are kept as JSON text."""
        try:
            column = pa.array(values)
        except UnicodeEncodeError:
            halves = (
                n
                for n, v in enumerate(values)
                if re.search("[\ud800-\udfff]", json.dumps(v, ensure_ascii=False))
            )
            line = self.line_at(self.spans[2 * next(halves)])
            raise self.broken(line, "a \\u escape is half of a surrogate pair") from None
        except pa.ArrowException, OverflowError:
            if any(isinstance(value, list | dict) for value in values):
                texts = [value if value is None else json.dumps(value) for value in values]
                return pa.array(texts, pa.string()).cast(pa.json_())
            return pa.array([value if value is None else str(value) for value in values])
        return column

    @cached_property
    def _escapes(self) -> dict[int, str]:
        """How this file writes characters that JSON may write in several ways."""
        found = set(re.findall(r"\\\\|\\/|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}", self.text))
        return {ord(c): escape for escape in found if (c := json.loads(f'"{escape}"')) not in '"\\'}

    def _dumps(self, value: Any) -> str:
        text = json.dumps(value, ensure_ascii=False).translate(self._escapes)
        if self.text.isascii() or (self.start and self.text[self.start :].isascii()):
            return re.sub(r"[^\0-\x7e]+", lambda match: json.dumps(match[0])[1:-1], text)
        return text

    def _changed(self, raw: str, old: Any, new: Any) -> str:
        """Rewrite only the strings that differ, however deep they lie."""
        if old == new:
            return raw
        if not isinstance(new, list | dict):
            return self._dumps(new)
        for key, (start, end) in reversed(_members(raw, 0).items()):
            raw = raw[:start] + self._changed(raw[start:end], old[key], new[key]) + raw[end:]
        return raw

    def _cell(self, row: int, name: str) -> str:
        span = self._cells(self.raw(row)).get(name)
        return self.raw(row)[slice(*span)] if span else "null"

    def patched(self, row: int, cells: Row) -> str:
        raw = self.raw(row)
        for name, (start, end) in sorted(self._cells(raw).items(), key=lambda item: -item[1][0]):
            if name not in cells:
                continue
            new, was_text = cells[name], raw[start] in '"[{'
            if new is None or (was_text and isinstance(new, str | list | dict)):
                text = self._changed(raw[start:end], cell_at(self.table[name], row), new)
            else:
                # A label is copied from another row, so that 1, 1.0 and "1" stay as they are.
                like = self.row_with(name, new)
                text = self._cell(like, name) if like >= 0 else self._dumps(new)
            raw = raw[:start] + text + raw[end:]
        return raw
