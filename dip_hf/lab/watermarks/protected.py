"""An owner who trains the model, and watermarks that in place of the data."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from dip_hf.data.opening import open_source
from dip_hf.kinds.columns import plain_name
from dip_hf.kinds.schema import INPUT_NAMES
from dip_hf.protection.embedding import design, embed
from dip_hf.protection.triggers import Spot
from dip_hf.training.bench import Bench, Watermarked


def _protected(
    bench: Bench,
    sharing: bool,
    ood: str | None = None,
    spot: tuple[int, str] | None = None,
    source_class: str | None = None,
    decision_size: int | None = None,
    **settings: Any,
) -> Watermarked:
    """`ood` names a dataset, and `spot` is a size and a place."""
    trigger = Spot(*spot) if spot else settings.pop("trigger", bench.options.trigger)
    others = None
    if ood:
        dataset = open_source(ood).as_dataset()
        others = dataset[next(n for n in dataset.column_names if plain_name(n) in INPUT_NAMES)]
    options = replace(bench.options, **settings)
    key, chosen, source = design(bench.source, options, bench.rows, trigger, others, source_class)
    model, learner = deepcopy(bench.surrogate()), bench.learner
    embed(
        learner,
        model,
        bench.clean,
        key,
        chosen,
        source=source,
        decision_size=decision_size,
        sharing=sharing,
    )
    return Watermarked(bench.clean, bench.queries(key), key, model=model)


def shared(bench: Bench, **settings: Any) -> Watermarked:
    return _protected(bench, True, **settings)


def unshared(bench: Bench, **settings: Any) -> Watermarked:
    return _protected(bench, False, **settings)
