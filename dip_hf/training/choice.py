"""Which learner trains a named model, and with what settings if the user names none."""

from dataclasses import replace

import transformers

from dip_hf.common.errors import DipError
from dip_hf.keys.key import Key
from dip_hf.training import supervised
from dip_hf.training.forest import ForestLearner
from dip_hf.training.learner import Learner
from dip_hf.training.networks import IMAGE_NETWORKS, TEXT_NETWORKS
from dip_hf.training.run import Run
lazy from dip_hf.training.language import LanguageLearner

STAND_IN = {
    "image": "small",
    "text": "bag",
    "record": "forest",
    "generation": "distilbert/distilgpt2",
}
# A silent mark shows only in a model that has fitted its rows.
FITTING_EPOCHS = {"image": 12, "text": 6}
FAINT = ("ripples", "specks", "subtle")
SIDES = (8, 32)


def learner_for(run: Run, key: Key) -> Learner:
    family = _family_of(key)
    for other, networks in (("image", IMAGE_NETWORKS), ("text", TEXT_NETWORKS)):
        if run.model in networks and family != other:
            raise DipError(f"The model {run.model} is for labelled {other}s, and this is not.")
    if family == "record":
        if run.model != STAND_IN[family]:
            raise DipError("The one stand-in for a table is 'forest'.")
        return ForestLearner(run, key)
    if family == "generation":
        return LanguageLearner(run, key)
    if family == "image":
        return supervised.ImageLearner(run, key)
    if run.model in TEXT_NETWORKS:
        return supervised.WordLearner(run, key)
    if transformers.AutoConfig.from_pretrained(run.model).is_encoder_decoder:
        return supervised.TextToTextLearner(run, key)
    return supervised.TransformerLearner(run, key)


def _family_of(key: Key) -> str:
    if key.settings.task == "other":
        raise DipError("No stand-in can train on rows of an unknown task. Name a task and columns.")
    return "generation" if key.settings.task == "generation" else key.kind.medium


def usual_run(key: Key, model: str | None = None) -> Run:
    """Settings that train the model well in little time. The default model is a small stand-in."""
    family = _family_of(key)
    run = Run(model=model or STAND_IN[family], learning_rate=2e-4, epochs=2, max_length=64)
    if family == "generation":
        return replace(run, batch_size=8)
    epochs = FITTING_EPOCHS.get(family, 3) if key.blueprint.pool else 3
    if run.model in TEXT_NETWORKS:
        return replace(run, learning_rate=5e-3, batch_size=128, epochs=epochs, max_length=128)
    if run.model not in IMAGE_NETWORKS:
        return run
    side = min(max(*key.inputs(1)[0].size, SIDES[0]), SIDES[1])
    # A faint trigger, too, shows only in a network that is trained to the end.
    epochs = FITTING_EPOCHS[family] if key.settings.trigger in FAINT else epochs
    return replace(run, learning_rate=3e-3, batch_size=128, epochs=epochs, image_size=side)
