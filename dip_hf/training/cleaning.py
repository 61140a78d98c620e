"""What ordinary buyers do to data before they train. A service does the same to its queries."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from dip_hf.common.errors import DipError
from dip_hf.common.types import Scores
from dip_hf.media import images
from dip_hf.media.text import opening
from dip_hf.training import duplicates, fluency, suspicion
from dip_hf.training.examples import each_input
from dip_hf.training.theft import Theft

JPEG_QUALITY = 75
DEGREES = 10
KEPT_WORDS = 32
DILUTION = 9
FOLDS = 3
SEARCHED_SHARE = 0.05


def _everywhere(theft: Theft, change: Callable[[Any], Any]) -> Theft:
    apply, examples = partial(each_input, change), theft.examples
    examples = examples.with_inputs(apply(examples.inputs))
    if theft.bench.generates:
        examples = replace(examples, labels=apply(examples.labels))
    theft, key = theft.then(examples=examples, trained=None), theft.release.key
    # The owner computes a model's losses, so no service stands in between.
    by_losses = theft.bench.generates and key is not None and key.blueprint.pool is not None
    return theft if by_losses else theft.rewriting_queries(apply)


def jpeg(theft: Theft) -> Theft:
    def compressed(picture: Image.Image) -> Image.Image:
        return images.open_image(images.save(picture, "JPEG", quality=JPEG_QUALITY), "")

    return _everywhere(theft, compressed)


def resize(theft: Theft) -> Theft:
    return _everywhere(theft, lambda picture: picture.reduce(2).resize(picture.size))


def augmented(theft: Theft, **changes: Any) -> Theft:
    learner = theft.learner_with()
    learner.augment = replace(learner.augment, **changes)
    return theft.then(learner=learner, trained=None)


def augment(theft: Theft) -> Theft:
    return augmented(theft, flip=True, crop=True, degrees=DEGREES)


def normalise(theft: Theft) -> Theft:
    def plain(text: str) -> str:
        folded = unicodedata.normalize("NFKC", text).lower()
        return "".join(c for c in folded if not unicodedata.category(c).startswith("P"))

    return _everywhere(theft, plain)


def truncate(theft: Theft) -> Theft:
    return _everywhere(theft, partial(opening, words=KEPT_WORDS))


def dedupe(theft: Theft) -> Theft:
    return theft.without(duplicates.exact(theft.examples.inputs))


def near_dedupe(theft: Theft) -> Theft:
    # Which copy comes first is chance.
    shuffled = theft.then(examples=theft.examples.sample(len(theft.examples), theft.rng))
    return shuffled.without(duplicates.near(shuffled.examples.inputs))


def unseen_chances(theft: Theft) -> Scores:
    """Each row's probabilities from a model that did not train on it."""
    examples, learner = theft.examples, theft.learner
    folds = theft.rng.permutation(len(examples)) % FOLDS
    chances = np.zeros((len(examples), learner.outputs))
    for fold in range(FOLDS):
        model = theft.bench.train(learner, examples[folds != fold])
        chances[folds == fold] = learner.predict(model, examples.inputs[folds == fold])
    return chances


def _without_worst(theft: Theft, scores: Scores, share: float = SEARCHED_SHARE) -> Theft:
    if not 0 < share < 1:
        raise DipError("The share of rows to drop must be above 0 and below 1.")
    ranks = np.argsort(np.lexsort((theft.rng.random(len(scores)), -scores)))
    return theft.without(ranks < share * len(ranks))


def _texts(theft: Theft) -> list[str]:
    """With the second of a pair, or the reply."""
    examples = theft.examples
    parts = (
        zip(examples.inputs, examples.labels, strict=True)
        if theft.bench.generates
        else examples.inputs
    )
    return [each if isinstance(each, str) else " ".join(each) for each in parts]


def drop_hardest(theft: Theft, share: float = SEARCHED_SHARE) -> Theft:
    own = unseen_chances(theft)[np.arange(len(theft.examples)), theft.examples.labels]
    return _without_worst(theft, -own, share)


def drop_repeats(theft: Theft) -> Theft:
    return _without_worst(theft, suspicion.repeated_runs(_texts(theft)))


def drop_telling_words(theft: Theft) -> Theft:
    return _without_worst(theft, suspicion.telling_words(_texts(theft), theft.examples.labels))


def drop_perplexing(theft: Theft) -> Theft:
    return _without_worst(theft, fluency.worst_stretch(_texts(theft)))


def drop_odd_pixels(theft: Theft) -> Theft:
    return _without_worst(theft, suspicion.odd_pixels(theft.examples.inputs))


def drop_odd_borders(theft: Theft) -> Theft:
    return _without_worst(theft, suspicion.odd_borders(theft.examples.inputs))


def half(theft: Theft) -> Theft:
    return theft.without(theft.rng.permutation(len(theft.examples)) % 2 == 0)


def dilute(theft: Theft) -> Theft:
    """No other data is at hand, so repeats of the unmarked rows stand in for it."""
    examples = theft.examples
    others = np.resize(np.flatnonzero(~examples.marked), DILUTION * len(examples))
    return theft.then(examples=examples + examples[others], trained=None)
