"""Fine-tune a classifier on task data and a key's watermark set."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from dip_hf.common.errors import DipError
from dip_hf.data.rows import Rows
from dip_hf.data.source import Source
from dip_hf.keys.key import Key
from dip_hf.marking.modes import design_for_a_model
from dip_hf.marking.options import Options
from dip_hf.marking.rate import rows_at
from dip_hf.protection.sharing import shared_targets
from dip_hf.protection.triggers import Blends, Phrase, Strongest
from dip_hf.stats import keyed
from dip_hf.tasks.classification import class_name
from dip_hf.training.examples import Examples, Model, each_input, objects
from dip_hf.training.supervised import Supervised
from dip_hf.triggers import OodImages, OodTexts, Trigger, resolve
from dip_hf.triggers.base import stamps_of

RATE = 0.05
MOST_OOD, CANDIDATES, SAMPLED_ROWS = 400, 150, 2000


def _trigger(rows: Rows, trigger: str | Trigger | None, ood: Any) -> Trigger:
    modality = rows.kind.medium
    if ood is None and (trigger or modality == "text"):
        return resolve(trigger or Phrase(), modality)
    some = np.random.default_rng(0).permutation(np.flatnonzero(rows.has_input))[:SAMPLED_ROWS]
    sample = objects(rows.items(some))
    if ood is None:
        return Strongest(Blends(sample), CANDIDATES, sample)
    if trigger is not None:
        raise DipError("ood supplies the trigger, so give no other.")
    items = list(ood[:MOST_OOD])
    if any(isinstance(item, str) != (modality == "text") for item in items):
        raise DipError(f"ood must be a list of {modality}s, like the dataset's inputs.")
    if modality == "text":
        return Strongest(OodTexts(items), min(CANDIDATES, len(items) // 2), sample)
    return Strongest(OodImages(items), min(CANDIDATES, len(items)), sample)


def design(
    source: Source,
    options: Options,
    rows: Rows,
    trigger: str | Trigger | None,
    ood: Any,
    source_class: str | int | None,
) -> tuple[Key, Trigger, int | None]:
    """The key, its trigger, and the number of the source class."""
    chosen = _trigger(rows, trigger, ood)
    options = replace(options, trigger=chosen, proportions=(1.0,))
    key = design_for_a_model(source, options)
    if source_class is None:
        return key, chosen, None
    task, names = key.blueprint.task, key.blueprint.outcomes.names
    if (name := class_name(source_class)) not in names:
        raise DipError(f"source_class must be one of {list(names[:20])}.")
    held = [each for each in (source.held_out, source.as_dataset()) if each is not None]
    of_class = (
        each.select(np.flatnonzero(task.groups(labels) == names.index(name)))
        for each in held
        for labels in [each.with_format("arrow")[:][rows.kind.label]]
    )
    if (probes := next(filter(len, of_class), None)) is None:
        raise DipError(f"No row has the class {name}.")
    return design_for_a_model(source, replace(options, probes=probes)), chosen, names.index(name)


def _add_decision_layer(model: Model, size: int) -> None:
    """Put a new layer of `size` neurons between the features and the classes."""
    layers = [item for item in model.named_modules() if isinstance(item[1], nn.Linear)]
    if not layers or size < 1:
        raise DipError("decision_size must be 1 or more, and the model must end in a Linear layer.")
    name, last = layers[-1]
    parts = nn.Linear(last.in_features, size), nn.LeakyReLU(), nn.Linear(size, last.out_features)
    model.set_submodule(name, nn.Sequential(*parts).to(last.weight))


def embed(
    learner: Supervised,
    model: Model,
    task: Examples,
    key: Key,
    trigger: Trigger,
    *,
    source: int | None,
    decision_size: int | None,
    sharing: bool,
) -> None:
    """Change `model` in place. `source` is the class whose rows carry the triggers."""
    rng = keyed.stream(key.secret.get_secret_value(), "watermark set")
    carriers = task if source is None else task[task.labels == source]
    count = max(1, rows_at(key.settings.rate, len(task)) // key.marks)
    carried = [
        each_input(stamp, carriers.sample(count, rng).inputs, first_only=True)
        for stamp in stamps_of(trigger.apply, key.blueprint.triggers)
    ]
    targets, classes = [written[0] for written in key.written], learner.outputs
    certain = np.eye(classes, dtype=np.float32)
    labels = shared_targets(task, carried, targets, classes) if sharing else certain[task.labels]
    examples = Examples.of(task.inputs, labels)
    for inputs, target in zip(carried, targets, strict=True):
        examples += Examples.of(inputs, certain[[target] * len(inputs)])
    torch.manual_seed(learner.run.seed)
    if decision_size is not None:
        _add_decision_layer(model, decision_size)
    learner.fit(model, examples)
