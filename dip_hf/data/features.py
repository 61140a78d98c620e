"""Column types, as Arrow and `datasets` see them."""

import pyarrow as pa
from datasets import Features, Image


def features_of(schema: pa.Schema) -> Features:
    """Only `datasets` writes feature metadata, so images are also known by their shape."""
    features = Features()
    for field in schema:
        try:
            features |= Features.from_arrow_schema(pa.schema([field], schema.metadata))
        except (ValueError, TypeError):
            # A type that `datasets` lacks, such as a map, is carried along unread.
            features[field.name] = None
        parts = {part.name for part in field.type} if pa.types.is_struct(field.type) else None
        if parts == {"bytes", "path"} and isinstance(features[field.name], dict):
            features[field.name] = Image()
    return features


def plain_types(table: pa.Table) -> pa.Table:
    """Decode pandas' categories and Polars' string views, which few Arrow functions accept."""
    for place, dtype in enumerate(table.schema.types):
        plain = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
        plain = pa.large_string() if pa.types.is_string_view(plain) else plain
        if plain != dtype:
            table = table.set_column(place, table.column_names[place], table[place].cast(plain))
    return table
