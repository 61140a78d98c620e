"""Column types, as Arrow and `datasets` see them."""

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features, Image

from dip_hf.common.types import Indices
from dip_hf.kinds.cells import cells_of
from dip_hf.media import images

TAKEN_BYTES = 2**26


def features_of(schema: pa.Schema) -> Features:
    """Only `datasets` writes feature metadata, so images are also known by their shape."""
    features = Features()
    for field in schema:
        try:
            features |= Features.from_arrow_schema(pa.schema([field], schema.metadata))
        except ValueError, TypeError:
            # A type that `datasets` lacks, such as a map, is carried along unread.
            features[field.name] = None
        parts = {part.name for part in field.type} if pa.types.is_struct(field.type) else None
        if parts == {"bytes", "path"} and isinstance(features[field.name], dict):
            features[field.name] = Image()
    return features


def _as_files(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Bare image bytes, in the shape that `datasets` gives images."""
    first = next((cell for cell in cells_of(column[:100], 1) if cell), b"")
    if not images.is_image(first):
        return column
    parts = (
        [chunk.cast(pa.binary()), pa.nulls(len(chunk), pa.string())] for chunk in column.chunks
    )
    return pa.chunked_array(pa.StructArray.from_arrays(each, ["bytes", "path"]) for each in parts)


def plain_types(table: pa.Table) -> pa.Table:
    """Decode pandas' categories and Polars' string views, which few Arrow functions accept."""
    for place, dtype in enumerate(table.schema.types):
        plain = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
        plain = pa.large_string() if pa.types.is_string_view(plain) else plain
        if pa.types.is_binary(dtype) or pa.types.is_large_binary(dtype):
            table = table.set_column(place, table.column_names[place], _as_files(table[place]))
        elif plain != dtype:
            table = table.set_column(place, table.column_names[place], table[place].cast(plain))
    return table


def taken(table: pa.Table, rows: Indices) -> pa.Table:
    """`Table.take` would first join all chunks into one copy."""
    order = np.argsort(rows)
    ascending, start, found = rows[order], 0, []
    for batch in table.to_batches():
        first, last = ascending.searchsorted([start, start + len(batch)])
        if last > first:
            found.append(batch.take(ascending[first:last] - start))
        start += len(batch)
    return pa.Table.from_batches(found, table.schema).take(np.argsort(order))


def flattened(dataset: Dataset) -> Dataset:
    """A shuffled or filtered view as a plain dataset. `datasets` would fetch it row by row."""
    if dataset._indices is None or not len(dataset):
        return dataset
    whole, rows = dataset.data.table, dataset._indices.column(0).to_numpy().astype(np.int64)
    step = max(1, len(whole) * TAKEN_BYTES // max(1, whole.nbytes))
    try:
        parts = [taken(whole, rows[at : at + step]) for at in range(0, len(rows), step)]
    except pa.ArrowNotImplementedError:
        # Arrow has no `take` for string views, so `datasets` fetches those in its own way.
        return dataset
    return Dataset(pa.concat_tables(parts), dataset.info, dataset.split, fingerprint="0")


def table_in(dataset: Dataset) -> pa.Table:
    return flattened(dataset).with_format("arrow")[:]
