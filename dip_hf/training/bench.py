"""A dataset made ready for many trainings: read once, marked often, each model trained once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
import xxhash
from numpy.typing import NDArray

from dip_hf.files import Source, marker_of
from dip_hf.key import MAX_QUERIES, Key
from dip_hf.marking.budget import HIGHEST_RATE
from dip_hf.marking.options import Options
from dip_hf.marking.rows import Indices, Rows, plain_types
from dip_hf.scoring import score
from dip_hf.suspects.base import plain_answer
from dip_hf.tracing import find_marked
from dip_hf.training.choice import learner_for, usual_run
from dip_hf.training.examples import Examples
from dip_hf.training.learner import Learner
from dip_hf.verification import DEFAULT_QUERIES, answers_to

Serve = Callable[[NDArray[Any]], Any]
"""A suspect: prepared inputs in; probabilities, numbers or replies out."""
Figures = dict[str, Any]

TEST_ROWS = (200, 10_000)
GENERATION_TEST_ROWS = 32
FEWER_QUERIES = (20, 40, 60, 80)
MODELS_KEPT = 4


@dataclass(frozen=True)
class Watermarked:
    """A release as a thief gets it, and the owner's means of testing a suspect."""

    examples: Examples
    queries: NDArray[Any]
    key: Key | None = None
    own_test: Callable[[Serve], Figures] | None = None
    """The method's published test, and whatever else a key does not measure."""
    model: Any = None
    """Set if the owner trains the model."""
    marks: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """For DIP, the mark of each marked row of `examples`."""

    def judge(self, serve: Serve) -> Figures:
        figures: Figures = {"p_value": None, "wsr": None, "ds": None}
        if self.key is not None:
            answers = list(map(plain_answer, serve(self.queries[:DEFAULT_QUERIES])))
            report = score(self.key, answers, suspect="")
            figures = {name: getattr(report, name) for name in (*figures, "floor")}
            figures["marks"] = self.key.marks
            figures["p_by_queries"] = {
                str(n): score(self.key, answers[:n], suspect="").p_value for n in FEWER_QUERIES
            }
        return figures | (self.own_test(serve) if self.own_test else {})


def fingerprint(examples: Examples, *more: object) -> str:
    digest = xxhash.xxh3_64(repr(more).encode())
    for part in (examples.inputs, examples.labels):
        digest.update(ascii(part.tolist()).encode() if part.dtype == object else part.tobytes())
    return digest.hexdigest()


class Bench:
    def __init__(
        self,
        source: Source,
        options: Options,
        *,
        model: str | None = None,
        training: dict[str, Any] | None = None,
        most_rows: int | None = None,
        cache: Path | None = None,
    ) -> None:
        """`training` changes fields of the usual `Run`. Past `most_rows`, rows are sampled."""
        self.source, self.options, self.cache = source, options, cache
        # This key only tells the learner the columns and classes, so any rate will do.
        roomy = options if options.extend else replace(options, rate=HIGHEST_RATE, secret="0" * 64)
        marker = marker_of(source, roomy)
        self.key, _ = marker.design()
        self.rows = Rows(plain_types(source.table), source.features, marker.rows.columns)
        self.run = replace(usual_run(self.key, model), **training or {})
        self.learner = learner_for(self.run, self.key)
        self._models: dict[str, Any] = {}

        usable = np.random.default_rng(0).permutation(self.learner.usable(self.rows))
        if options.extend:
            usable = usable[~np.isin(usable, find_marked(self.rows, options.extend)[1])]
        least, most = (1, GENERATION_TEST_ROWS) if self.generates else TEST_ROWS
        held_out = source.held_out
        if held_out is not None and len(held_out) > most:
            held_out = held_out.select(np.random.default_rng(0).permutation(len(held_out))[:most])
        if held_out is None or len(test := self.learner.read(held_out)) < least:
            spare, usable = np.split(usable, [min(most, len(usable) // 10)])
            test = self.learner.examples(self.rows, spare)
        self.test, self.chosen = test, np.sort(usable[:most_rows])

    @property
    def generates(self) -> bool:
        return self.rows.columns.task == "generation"

    @property
    def kind(self) -> str:
        return f"{self.rows.columns.layout.modality} {self.rows.columns.task}"

    @cached_property
    def clean(self) -> Examples:
        return self.learner.examples(self.rows, self.chosen)

    def design(self, **changes: Any) -> Key:
        return marker_of(self.source, replace(self.options, **changes)).design()[0]

    def queries(self, key: Key) -> NDArray[Any]:
        return self.learner.prepare(key.inputs(MAX_QUERIES))

    def release(self, **changes: Any) -> Watermarked:
        """Mark the whole source as `mark` would. Only the changed rows are read again."""
        marked = marker_of(self.source, replace(self.options, **changes)).mark()
        rows, marks = marked.plan["row"], marked.plan["mark"]
        if self.options.extend and "extend" not in changes:
            entries, carried = find_marked(self.rows, marked.key)
            rows, marks = np.append(rows, carried), np.append(marks, entries["mark"])
        columns = self.rows.columns
        names = [name for name in (*columns.inputs, columns.label) if name]
        cells = zip(rows.tolist(), self.rows.take(rows, names), strict=True)
        table = pa.Table.from_pylist(
            [old | marked.edits.get(row, {}) for row, old in cells],
            self.rows.table.select(names).schema,
        )
        changed = self.learner.examples(replace(self.rows, table=table), np.arange(len(rows)))
        changed.marked[:] = True
        examples = self.clean[~np.isin(self.chosen, rows)] + changed
        return Watermarked(examples, self.queries(marked.key), marked.key, marks=marks)

    def learner_with(self, **changes: Any) -> Learner:
        return learner_for(replace(self.run, **changes), self.key)

    def train(self, learner: Learner, examples: Examples) -> Any:
        """A trained model, which is shared: copy it before changing it."""
        name = fingerprint(examples, learner.run, getattr(learner, "augment", None))
        if name not in self._models:
            model, saved = learner.new_model(examples), self.cache and self.cache / f"{name}.pt"
            if saved and saved.exists():
                model.load_state_dict(torch.load(saved, map_location="cpu", weights_only=True))
            else:
                learner.fit(model, examples)
                if saved:
                    torch.save(model.state_dict(), partial_file := saved.with_suffix(".partial"))
                    partial_file.replace(saved)
            self._models[name] = model
        kept = [*self._models.items(), (name, self._models[name])]
        self._models = dict(kept[-(1 if self.generates else MODELS_KEPT) :])
        return self._models[name]

    def surrogate(self) -> Any:
        """The owner's own model of the clean data. No thief starts from its weights."""
        return self.train(self.learner_with(seed=2**20), self.clean)

    def serve(self, learner: Any, model: Any, key: Key | None) -> Serve:
        if not self.generates:
            return partial(learner.predict, model)
        suspect = learner.suspect(model)
        return lambda texts: answers_to(key or self.key, suspect, learner.as_queries(texts), None)
