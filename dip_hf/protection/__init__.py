"""`protect`: put a watermark into a classifier, so that distilled copies inherit it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from dip_hf.common.errors import DipError, check_count, require_extra
from dip_hf.data.opening import as_source
from dip_hf.keys.key import Key
from dip_hf.marking.checks import check_options
from dip_hf.marking.options import Options
from dip_hf.marking.sampled import roles_of
from dip_hf.training.examples import Model
from dip_hf.triggers import Trigger
lazy from dip_hf.protection.embedding import RATE, design, embed
lazy from dip_hf.protection.owner import OwnersModel
lazy from dip_hf.training.run import Run


@dataclass(frozen=True)
class Protected:
    key: Key
    model: Model = field(repr=False)
    suspect: Any = field(repr=False)
    """The model in a form that `verify` takes."""


def protect(
    model: Model,
    dataset: Any,
    *,
    ood: Sequence[Any] | None = None,
    trigger: str | Trigger | None = None,
    source_class: str | int | None = None,
    decision_size: int | None = None,
    sharing: bool = True,
    prepare: Any = None,
    epochs: int = 5,
    learning_rate: float | None = None,
    batch_size: int = 32,
    **options: Any,
) -> Protected:
    """Fine-tune a copy of a trained classifier on its task data and a keyed watermark set.

    Args:
        model: a transformers classifier as `verify` takes it, or any torch module.
        dataset: the task data: a Dataset, a DatasetDict or a path.
        ood: texts or images from another domain, of which each mark takes one.
        trigger: without `ood`; the default is a leading phrase, or blends of the images.
        source_class: the class whose rows carry the triggers. By default, all do.
        decision_size: the width of a new layer before the output. By default the head stays.
        sharing: False trains on the watermark set alone, which copies do not inherit.
        prepare: for a torch module, a function from a list of inputs to its batch. By default,
            images arrive as rows x channels x height x width in 0..1.
        learning_rate: by default 1e-4 for a transformers model, and otherwise 2e-3.
        options: input_column, label_column, marks, rate, alpha, secret and nonce, as in `mark`.
    """
    require_extra("train", "accelerate")

    check_count("epochs", epochs)
    check_count("batch_size", batch_size)
    allowed = ("input_column", "label_column", "marks", "rate", "alpha", "secret", "nonce")
    if unknown := sorted(set(options) - set(allowed)):
        raise DipError(f"protect does not take {', '.join(unknown)}.")
    source = as_source(dataset)
    options.setdefault("rate", RATE)
    given = Options(task="classification", **options)
    check_options(given)
    rows = source.rows(source.kind(roles_of(given), "hard"))
    key, chosen, carrier = design(source, given, rows, trigger, ood, source_class)
    learner = OwnersModel(Run(), key, model, prepare)
    pace = learning_rate or (2e-3 if learner.processor is None else 1e-4)
    learner.run = Run(epochs=epochs, batch_size=batch_size, learning_rate=pace)
    task = learner.examples(rows, learner.usable(rows))
    tuned = deepcopy(learner.model)
    _check_classes(learner.predict(tuned, task.inputs[:2]).shape[1], tuned, key)
    embed(
        learner,
        tuned,
        task,
        key,
        chosen,
        source=carrier,
        decision_size=decision_size,
        sharing=sharing,
    )
    return Protected(key, tuned, learner.suspect(tuned))


def _check_classes(outputs: int, model: Model, key: Key) -> None:
    """Training with the classes in another order would overwrite what the model knows."""
    ours = list(key.blueprint.outcomes.names)
    if outputs != len(ours):
        raise DipError(f"The model has {outputs} outputs, and the dataset has {len(ours)} classes.")
    named = getattr(getattr(model, "config", None), "id2label", {})
    theirs = [str(named[place]) for place in sorted(named)]
    folded = [[name.casefold() for name in names] for names in (theirs, ours)]
    if sorted(folded[0]) == sorted(folded[1]) and folded[0] != folded[1]:
        raise DipError(
            f"The model orders its classes {theirs}, and the dataset {ours}. Cast the label "
            "column to a ClassLabel in the model's order."
        )
