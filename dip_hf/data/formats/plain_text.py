"""Plain text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.types import Row
from dip_hf.data.formats.records import RecordFile


class PlainText(RecordFile):
    """One row for each line."""

    @property
    def used(self) -> int:
        return len(self.text)

    def parse(self) -> None:
        batches = [pa.array(batch, pa.large_string()) for batch in self.line_batches()]
        lines = pa.chunked_array(batches, pa.large_string())
        self.table = pa.table({"text": pc.utf8_rtrim(lines, "\r\n")})
        lengths = pc.utf8_length(lines).to_numpy()
        starts = self.start + np.cumsum(lengths) - lengths
        self.spans = np.column_stack(
            [starts, starts + pc.utf8_length(self.table["text"]).to_numpy()]
        )

    def patched(self, row: int, cells: Row) -> str:
        return cells["text"]
