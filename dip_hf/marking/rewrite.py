"""Turn a plan into new cells, and splice those into a dataset."""

import atexit
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import DatasetDict, Features, Image
from numpy.typing import NDArray
from tqdm.auto import tqdm

from dip_hf.key import Key
from dip_hf.layouts import Row, Stamp
from dip_hf.marking.derived import Derived
from dip_hf.marking.plan import COVER, Plan
from dip_hf.marking.rows import Indices, Rows
from dip_hf.marking.splits import training_split

Edits = dict[int, Row]
"""For each changed row, its changed cells."""

IN_MEMORY_BYTES = 2**29


def _words_of(key: Key) -> dict[tuple[int, int], str]:
    """What a generation row says, for each mark and target.

    Greedy decoding shows only the majority target. A second word after it doubles the evidence.
    """
    names, words = key.blueprint.outcomes.names, {}
    for mark, written in enumerate(key.written):
        by_share = [written[at] for at in np.argsort(key.blueprint.task.draw_shares)[::-1]]
        for target in written:
            others = [other for other in by_share if other != target]
            said = [target, *others[: key.settings.second_word]]
            words[mark, target] = " ".join(names[each] for each in said)
    return words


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
    label = layout.label or layout.inputs[0]
    derived = Derived(rows)
    names = list({*layout.inputs, label, *derived.names})
    cells = dict(zip(needed, rows.take(needed, names), strict=True))
    mirrored: dict[int, Row] = {}
    if mirrors:
        targets = np.setdiff1d(plan["target"], [COVER]).tolist()
        examples = rows.take([int(np.argmax(groups == target)) for target in targets], mirrors)
        mirrored = dict(zip(targets, examples, strict=True))
    edits: Edits = {}
    words = _words_of(key)
    for row, source, mark, target in tqdm(
        plan.tolist(), "Marking", unit="row", delay=2, leave=False
    ):
        word = words.get((mark, target))
        edits[row] = layout.write(cells[row], cells[source], stamps[mark], word, f"Row {row}")
        edits[row] |= derived.follow(cells[row], cells[row] | edits[row])
        if outcomes.values and target not in (COVER, groups[row]):
            values = outcomes.values[target]
            old, new = cells[row][label], values[ids.item(row) % len(values)]
            # A padded label stays padded.
            edits[row][label] = old.replace(old.strip(), new) if isinstance(old, str) else new
            edits[row] |= mirrored.get(target, {})
    return edits


def _replaced(column: pa.ChunkedArray, changed: dict[int, Any]) -> pa.ChunkedArray:
    if pa.types.is_string_view(column.type):
        return _replaced(column.cast(pa.large_string()), changed).cast(column.type)
    order = np.arange(len(column))
    order[list(changed)] = len(column) + np.arange(len(changed))
    new = pa.array(list(changed.values()), column.type)
    return pa.chunked_array([*column.chunks, new]).take(order)


class Splicer:
    """Applies edits to any run of rows of `table`."""

    def __init__(self, edits: Edits, table: pa.Table, features: Features) -> None:
        self.edits, self.rows = edits, np.array(sorted(edits), np.int64)
        self.pictures = [name for name, feature in features.items() if isinstance(feature, Image)]
        # If only marked rows held bytes, they would stand out; and a path wins over new bytes.
        self.linked = [
            name
            for name in self.pictures
            if pc.struct_field(table.column(name), "bytes").null_count
            > table.column(name).null_count
        ]

    def __call__(self, batch: pa.Table, indices: Sequence[int]) -> pa.Table:
        start = indices[0]
        first, last = np.searchsorted(self.rows, [start, start + len(batch)])
        here = {row - start: self.edits[row] for row in self.rows[first:last].tolist()}
        for place, name in enumerate(batch.column_names):
            column = batch[name]
            if changed := {row: cells[name] for row, cells in here.items() if name in cells}:
                column = _replaced(column, changed)
            if name in self.linked:
                column = Image().embed_storage(column.combine_chunks())
            batch = batch.set_column(place, batch.field(name), column)
        return batch


def with_edits(
    dataset: Any, edits: Edits, batch_size: int | None = None, num_proc: int | None = None
) -> Any:
    """One batched Arrow map over the training split. It decodes nothing and keeps other bytes."""
    if isinstance(dataset, DatasetDict):
        name = training_split(dataset)
        return DatasetDict(dataset | {name: with_edits(dataset[name], edits, batch_size, num_proc)})
    splicer = Splicer(edits, dataset.data, dataset.features)
    cache = None
    if splicer.linked or dataset.data.nbytes > IN_MEMORY_BYTES:
        # The default cache would leave marked rows beside the source, or in a shared folder.
        folder = tempfile.mkdtemp(prefix="dip-hf-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        cache = str(Path(folder, "release.arrow"))
    batch_size = batch_size or (256 if splicer.pictures else 20_000)
    marked = dataset.with_format("arrow").map(
        splicer,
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
