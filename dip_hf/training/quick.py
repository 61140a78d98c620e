"""A strength check in seconds, without torch. It trains a linear model where one suits the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from sklearn.feature_extraction.text import TfidfVectorizer
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.svm import LinearSVC, LinearSVR

from dip_hf.audit.verification import verify
from dip_hf.common.names import LABELLED_TASKS
from dip_hf.common.progress import stage
from dip_hf.data.source import Source
from dip_hf.marking.marked import Marked
from dip_hf.marking.modes import mark_source
from dip_hf.marking.options import Options

# Keys and trainings differ by two or three decades, so a bare detection is not enough.
MARGIN = 100
MOST_ROWS, LONGEST_TEXT = 100_000, 2000


@dataclass(frozen=True)
class QuickCheck:
    marked: Marked
    """With a key of its own, which is thrown away."""
    p_value: float | None
    """None if no model was trained."""

    @property
    def strong(self) -> bool:
        goal = self.marked.key.alpha / MARGIN
        if self.p_value is None:
            return self.marked.floor <= goal and not self.marked.weakness
        return self.p_value <= goal


def _text(item: Any) -> str:
    return " ".join(
        str(part)[:LONGEST_TEXT] for part in ([item] if isinstance(item, str) else item)
    )


def quick_check(source: Source, options: Options) -> QuickCheck:

    stage("Marking a trial copy")
    marked = mark_source(source, options)
    key, sample, edits = marked.key, marked.edits.sample, marked.edits
    kind, task = key.kind, key.blueprint.task
    if kind.medium != "text" or kind.task not in LABELLED_TASKS or task.mode == "soft":
        return QuickCheck(marked, None)

    stage("Training a small model on it")
    usable = sample.has_input & sample.is_labelled(sample.groups(task))
    places = np.flatnonzero(usable & ~np.isin(sample.numbers, edits.withheld))
    others = np.random.default_rng(0).permutation(places)[:MOST_ROWS]
    places = np.union1d(others, sample.places(list(edits.cells))).astype(np.int64)
    numbers, rows = sample.numbers[places].tolist(), sample.take(places, kind.columns)
    rows = [row | edits.cells.get(number, {}) for number, row in zip(numbers, rows, strict=True)]
    texts = [_text([row[name] for name in kind.inputs]) for row in rows]
    has_classes = kind.task == "classification"
    labels = [(str if has_classes else float)(row[str(kind.label)]) for row in rows]
    words = TfidfVectorizer(token_pattern=r"[\u3040-\u9fff]|\w+")
    model = make_pipeline(words, (LinearSVC if has_classes else LinearSVR)(random_state=0))
    model.fit(texts, labels)
    return QuickCheck(
        marked, verify(key, lambda items: model.predict([*map(_text, items)])).p_value
    )
