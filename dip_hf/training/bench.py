"""A dataset made ready for many trainings: read once, marked often, each model trained once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dip_hf.audit.choices import USUAL_COUNT
from dip_hf.audit.report import Report
from dip_hf.audit.scoring import score
from dip_hf.audit.transcript import Transcript
from dip_hf.audit.verification import answers_to
from dip_hf.common.types import Indices
from dip_hf.data.rows import table_of
from dip_hf.data.source import Source
from dip_hf.keys.blueprint import MAX_QUERIES
from dip_hf.keys.key import Key
from dip_hf.marking.modes import design_for, design_for_a_model, mark_source
from dip_hf.marking.options import Options
from dip_hf.marking.rate import HIGHEST_RATE
from dip_hf.marking.sampled import wanted_by
from dip_hf.release.matching import find_marked
from dip_hf.stats.exact import combine
from dip_hf.suspects.base import plain_answer
from dip_hf.suspects.losses import text_losses
from dip_hf.tasks.requests import ScoreRow
from dip_hf.training.cache import trained, training_name
from dip_hf.training.choice import learner_for, usual_run
from dip_hf.training.examples import Examples, Inputs, Model, objects
from dip_hf.training.learner import Learner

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
    model: Model = None
    """Set if the owner trains the model."""
    marks: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """For DIP, the mark of each marked row of `examples`."""

    @property
    def triggered(self) -> NDArray[Any]:
        """The queries that carry a mark."""
        return np.delete(self.queries, list(self.key.controls) if self.key else [], axis=0)

    def judge(self, serve: Serve, queries: int | None = None) -> Figures:
        figures: Figures = {"p_value": None, "wsr": None, "ds": None}
        if self.key is not None:
            asked = self.queries[: queries or self.key.usual_queries]
            answers, losses = list(map(plain_answer, serve(asked))), isinstance(asked[0], ScoreRow)
            report = score(self.key, told := Transcript(answers, "", losses=losses))
            figures = {name: getattr(report, name) for name in (*figures, "floor")}
            figures |= {"p_value": _as_planned(report), "marks": self.key.marks}
            figures["p_by_queries"] = {
                str(n): _as_planned(score(self.key, replace(told, answers=answers[:n])))
                for n in FEWER_QUERIES
                if n < len(answers)
            }
        return figures | (self.own_test(serve) if self.own_test else {})


def _as_planned(report: Report) -> float:
    """The p-value if the key had named this number of queries. No stand-in is inconclusive."""
    if not report.folds:
        return 1.0
    price = report.choices.price / report.choices.paid.get("query count", 1) / USUAL_COUNT
    return min(1.0, combine(report.folds.values()) * price)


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
        widest = options if options.extend else replace(options, rate=HIGHEST_RATE, secret="0" * 64)
        self.key = design_for(source, widest)
        self.rows = source.rows(source.kind(self.key.settings.roles, self.key.settings.mode))
        self.run = replace(usual_run(self.key, model), **training or {})
        self.learner: Any = learner_for(self.run, self.key)
        self._latest: dict[str, Model] = {}

        usable = np.random.default_rng(0).permutation(self.learner.usable(self.rows))
        if options.extend and not self.key.blueprint.pool:
            usable = usable[~np.isin(usable, self._carried(self.key)[1])]
        least, most = (1, GENERATION_TEST_ROWS) if self.generates else TEST_ROWS
        held_out = source.held_out
        if held_out is not None and len(held_out) > most:
            held_out = held_out.select(np.random.default_rng(0).permutation(len(held_out))[:most])
        self.spare = usable[:0]
        if held_out is None or len(test := self.learner.read(held_out)) < least:
            self.spare, usable = np.split(usable, [min(most, len(usable) // 10)])
            test = self.learner.examples(self.rows, self.spare)
        self.test, self.chosen = test, np.sort(usable[:most_rows])

    def _carried(self, key: Key) -> tuple[NDArray[np.void], Indices]:
        """The key's marks that the data has already."""
        return find_marked(wanted_by([key], self.rows.kind).hashes(self.rows.table), key)

    @property
    def generates(self) -> bool:
        return self.rows.kind.task == "generation"

    @property
    def job(self) -> str:
        """Such as "image classification". It decides which methods apply."""
        return f"{self.rows.kind.medium} {self.rows.kind.task}"

    @cached_property
    def clean(self) -> Examples:
        return self.learner.examples(self.rows, self.chosen)

    def design(self, **changes: Any) -> Key:
        return design_for_a_model(self.source, replace(self.options, **changes))

    def queries(self, key: Key) -> Inputs:
        if not key.blueprint.pool:
            return self.learner.prepare(key.inputs(MAX_QUERIES))
        # A language model is asked for its losses.
        return (
            objects(key.requests(losses=True))
            if self.generates
            else self.learner.prepare(key.inputs())
        )

    def release(self, **changes: Any) -> Watermarked:
        """Mark the whole source as `mark` would. Only the changed rows are read again."""
        marked = mark_source(self.source, replace(self.options, **changes))
        rows, marks = np.array([*marked.marks.items()], np.int64).reshape(-1, 2).T
        if self.options.extend and "extend" not in changes and not marked.key.blueprint.pool:
            entries, carried = self._carried(marked.key)
            rows, marks = np.append(rows, carried), np.append(marks, entries["mark"])
        if marked.key.blueprint.pool:
            # Pool rows are hard and ship unchanged: training on those in the test would raise it.
            rows, marks = (each[~np.isin(rows, self.spare)] for each in (rows, marks))
        names = list(self.rows.kind.columns)
        cells = zip(rows.tolist(), self.rows.take(rows, names), strict=True)
        table = table_of(
            [old | marked.edits.cells.get(row, {}) for row, old in cells], self.rows, names
        )
        changed = self.learner.examples(replace(self.rows, table=table), np.arange(len(rows)))
        changed.marked[:] = True
        left_out = np.union1d(rows, marked.edits.withheld)
        examples = self.clean[~np.isin(self.chosen, left_out)] + changed
        return Watermarked(examples, self.queries(marked.key), marked.key, marks=marks)

    def learner_with(self, **changes: Any) -> Learner:
        return learner_for(replace(self.run, **changes), self.key)

    def train(self, learner: Learner, examples: Examples) -> Model:
        """A trained model, which is shared: copy it before changing it."""
        name = training_name(learner, examples)
        known = self._latest.pop(name, None)
        self._latest[name] = trained(learner, examples, self.cache) if known is None else known
        self._latest = dict([*self._latest.items()][-(1 if self.generates else MODELS_KEPT) :])
        return self._latest[name]

    def surrogate(self) -> Model:
        """The owner's own model of the clean data. No thief starts from its weights."""
        return self.train(self.learner_with(seed=2**20), self.clean)

    def serve(self, learner: Any, model: Model, key: Key | None) -> Serve:
        if not self.generates:
            return partial(learner.predict, model)
        if key and key.blueprint.pool:
            return lambda requests: text_losses(model.eval(), learner.tokenizer, list(requests))
        suspect = learner.suspect(model)
        return lambda texts: answers_to(key or self.key, suspect, learner.as_queries(texts), None)
