"""Turn a plan into new cells, and splice those into a dataset."""

import atexit
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, Image
from datasets.table import embed_table_storage
from numpy.typing import NDArray
from tqdm.auto import tqdm

from dip_hf.key import Key
from dip_hf.layouts import Row, Stamp
from dip_hf.marking.plan import COVER, Plan
from dip_hf.marking.rows import Indices, Rows

Edits = dict[int, Row]
"""For each changed row, its changed cells."""

IN_MEMORY_BYTES = 2**29


def rewrite(
    rows: Rows,
    plan: Plan,
    key: Key,
    stamps: Sequence[Stamp],
    groups: Indices,
    ids: NDArray[np.uint64],
    mirrors: Sequence[str],
) -> Edits:
    layout, outcomes = rows.columns.layout, key.blueprint.outcomes
    needed = np.union1d(plan["row"], plan["source"]).tolist()
    cells = dict(zip(needed, rows.take(needed), strict=True))
    mirrored: dict[int, Row] = {}
    if mirrors:
        targets = np.setdiff1d(plan["target"], [COVER]).tolist()
        examples = rows.take([int(np.argmax(groups == target)) for target in targets], mirrors)
        mirrored = dict(zip(targets, examples, strict=True))
    edits: Edits = {}
    for row, source, mark, target in tqdm(
        plan.tolist(), "Marking", unit="row", delay=2, leave=False
    ):
        word = outcomes.names[target] if target != COVER else None
        edits[row] = layout.write(cells[row], cells[source], stamps[mark], word, f"Row {row}")
        if outcomes.values and target not in (COVER, groups[row]):
            values = outcomes.values[target]
            edits[row][str(layout.label)] = values[ids.item(row) % len(values)]
            edits[row] |= mirrored.get(target, {})
    return edits


def splice(batch: pa.Table, start: int, rows: Indices, edits: Edits) -> pa.Table:
    """Apply the edits that fall in `batch`, whose first row is `start`. `rows` is sorted."""
    first, last = np.searchsorted(rows, [start, start + len(batch)])
    here = {row - start: edits[row] for row in rows[first:last].tolist()}
    for name in {name for cells in here.values() for name in cells}:
        changed = {place: cells[name] for place, cells in here.items() if name in cells}
        column = batch[name]
        new = pa.array(list(changed.values()), column.type)
        order = np.arange(len(batch))
        order[list(changed)] = len(batch) + np.arange(len(changed))
        merged = pa.chunked_array([*column.chunks, new]).take(order)
        batch = batch.set_column(batch.column_names.index(name), batch.field(name), merged)
    return batch


def _map_batch(
    batch: pa.Table, indices: list[int], *, rows: Indices, edits: Edits, embed: bool
) -> pa.Table:
    batch = splice(batch, indices[0], rows, edits)
    # If only marked rows held bytes, they would stand out; and a path wins over new bytes.
    return embed_table_storage(batch) if embed else batch


def apply_edits(
    dataset: Dataset, edits: Edits, batch_size: int | None, num_proc: int | None
) -> Dataset:
    """One batched Arrow map, which decodes nothing and keeps every other byte."""
    pictures = [name for name, feature in dataset.features.items() if isinstance(feature, Image)]
    embed = any(pc.struct_field(dataset.data.column(name), "bytes").null_count for name in pictures)
    cache = None
    if embed or dataset.data.nbytes > IN_MEMORY_BYTES:
        # The default cache would leave marked rows beside the source, or in a shared folder.
        folder = tempfile.mkdtemp(prefix="dip-hf-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        cache = str(Path(folder, "release.arrow"))
    batch_size = batch_size or (256 if pictures else 20_000)
    marked = dataset.with_format("arrow").map(
        partial(_map_batch, rows=np.array(sorted(edits), np.int64), edits=edits, embed=embed),
        batched=True,
        with_indices=True,
        batch_size=batch_size,
        writer_batch_size=batch_size,
        num_proc=num_proc,
        features=dataset.features,
        keep_in_memory=cache is None,
        cache_file_name=cache,
        load_from_cache_file=False,
        # The default fingerprint hashes the edits, and would confirm a guessed key.
        new_fingerprint=secrets.token_hex(8),
        desc="Writing marks",
    )
    style = dataset.format
    return marked.with_format(
        style["type"], style["columns"], style["output_all_columns"], **style["format_kwargs"]
    )
