"""Read a file and write it again, with the library that its users would take."""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq


def copy_plainly(path: Path, copy: Path) -> None:
    if path.suffix == ".parquet":
        with pq.ParquetFile(path) as file, pq.ParquetWriter(copy, file.schema_arrow) as writer:
            for batch in file.iter_batches():
                writer.write_batch(batch)
        return
    settings: dict[str, Any] = {"encoding": "utf-8", "newline": ""}
    with path.open(**settings) as reader, copy.open("w", **settings) as output:
        if path.suffix == ".csv":
            csv.writer(output).writerows(csv.reader(reader))
        else:
            output.writelines(json.dumps(json.loads(line)) + "\n" for line in reader)


if __name__ == "__main__":
    copy_plainly(*map(Path, sys.argv[1:]))
