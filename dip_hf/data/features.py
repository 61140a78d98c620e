"""Column types, as Arrow and `datasets` see them."""

import pyarrow as pa
from datasets import Dataset, Features, Image

from dip_hf.kinds.cells import cells_of
from dip_hf.media import images

FEWEST_IN_A_CHUNK, JOINED_ROWS = 20, 1000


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


def table_in(dataset: Dataset) -> pa.Table:
    """Of a shuffled or filtered view, `datasets` would give each row as a chunk of its own."""
    table = dataset.with_format("arrow")[:]
    is_scattered = table.num_columns and table[0].num_chunks > len(table) / FEWEST_IN_A_CHUNK + 1
    if not is_scattered:
        return table
    starts = range(0, len(table), JOINED_ROWS)
    return pa.concat_tables(table.slice(at, JOINED_ROWS).combine_chunks() for at in starts)
