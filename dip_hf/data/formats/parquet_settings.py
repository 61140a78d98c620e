"""How a Parquet file was written, so that whatever opened it opens its release."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_ARROW_SCHEMA = b"ARROW:schema"
# A dictionary that holds most of a column only costs time.
LARGEST_DICTIONARY = 2**19


def _chunks(old: pq.FileMetaData) -> list[Any]:
    """The columns of the first row group."""
    return (
        [old.row_group(0).column(n) for n in range(old.num_columns)] if old.num_row_groups else []
    )


def int96_columns(old: pq.FileMetaData) -> list[str]:
    return [c.path_in_schema for c in _chunks(old) if c.physical_type == "INT96"]


def _has_small_dictionary(chunk: Any) -> bool:
    if not chunk.has_dictionary_page:
        return any("DICTIONARY" in name for name in chunk.encodings)
    return chunk.data_page_offset - chunk.dictionary_page_offset < LARGEST_DICTIONARY


def writer_like(
    sink: Any, old: pq.FileMetaData, schema: pa.Schema, changed: Collection[str]
) -> pq.ParquetWriter:
    """`changed` names the columns that have new cells, and so may be sorted no longer."""
    chunks, notes = _chunks(old), dict(old.metadata or {})
    paths = {chunk.path_in_schema: chunk for chunk in chunks}
    order = old.row_group(0).sorting_columns if chunks else ()
    is_sorted = not any(
        chunks[c.column_index].path_in_schema.split(".")[0] in changed for c in order
    )
    rows = max((old.row_group(n).num_rows for n in range(old.num_row_groups)), default=1) or 1
    logical = (old.schema.column(n) for n in range(old.num_columns))
    writer = pq.ParquetWriter(
        sink,
        schema,
        version="1.0" if old.format_version == "1.0" and _suits_version_1(old) else "2.6",
        # The oldest readers know only these pages, and the footer does not say which a file has.
        data_page_version="1.0",
        compression=chunks[0].compression.replace("UNCOMPRESSED", "NONE") if chunks else "NONE",
        use_dictionary=[path for path, chunk in paths.items() if _has_small_dictionary(chunk)],
        use_deprecated_int96_timestamps=bool(int96_columns(old)),
        use_compliant_nested_type=not any(".list.item" in path for path in paths),
        store_decimal_as_integer=any(
            c.logical_type.type == "DECIMAL" and c.physical_type.startswith("INT") for c in logical
        ),
        write_page_index=any(chunk.has_offset_index for chunk in chunks),
        bloom_filter_options={p: {"ndv": rows} for p, c in paths.items() if c.bloom_filter_offset}
        or None,
        sorting_columns=order if order and is_sorted else None,
        store_schema=_ARROW_SCHEMA in notes,
    )
    if notes and _ARROW_SCHEMA not in notes:
        writer.add_key_value_metadata(notes)
    return writer


def _suits_version_1(old: pq.FileMetaData) -> bool:
    """Other writers state that version, and still use types that Arrow would then give up."""
    kinds = (str(old.schema.column(n).logical_type) for n in range(old.num_columns))
    return not any("nanoseconds" in k or "bitWidth=32, isSigned=false" in k for k in kinds)
