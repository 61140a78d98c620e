"""Further training on clean rows, at a rate high enough to forget (Sha et al., 2022)."""

from copy import deepcopy

from dip_hf.training.theft import Theft

LONGER, FASTER = 8, 6


def fine_tune(theft: Theft) -> Theft:
    model, run = deepcopy(theft.model), theft.learner.run
    tuner = theft.learner_with(epochs=LONGER * run.epochs, learning_rate=FASTER * run.learning_rate)
    tuner.fit(model, theft.trusted)
    return theft.then(trained=model)
