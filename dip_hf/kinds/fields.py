"""Nested fields by dotted name, such as `data.text` or `labels.0`, read as further columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def with_fields(table: pa.Table, names: Iterable[str | None]) -> pa.Table:
    """A name that leads nowhere adds no column."""
    for name in filter(None, names):
        first, *steps = name.split(".")
        if name not in table.column_names and first in table.column_names:
            column = table[first]
            for step in steps:
                column = _inside(column, step)
            table = table if column is None else table.append_column(name, column)
    return table


def _inside(column: pa.ChunkedArray | None, step: str) -> pa.ChunkedArray | None:
    if column is None:
        return None
    if pa.types.is_struct(column.type) and column.type.get_field_index(step) >= 0:
        return pc.struct_field(column, [step])
    if (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)) and step.isdecimal():
        is_there = pc.greater(pc.list_value_length(column), int(step))
        return pc.list_element(pc.if_else(is_there, column, None), int(step))
    return None


def feature_of(features: Mapping[str, Any], name: str) -> Any:
    found: Any = features
    for step in [name] if name in features else name.split("."):
        found = found.get(step) if isinstance(found, Mapping) else getattr(found, "feature", None)
    return found
