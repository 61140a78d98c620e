"""Anti-backdoor learning (Li et al., 2021): backdoors are learnt first, so unlearn the easiest."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dip_hf.common.types import Indices
from dip_hf.lab.activations import losses
from dip_hf.training.examples import Encoded, Model
from dip_hf.training.theft import Theft

LOSS_FLOOR = 0.5
ISOLATED = 0.01
# Losses above that of a guess. Unbounded ascent would wreck the model.
GIVEN_UP, UNLEARNT = 1.5, 4.0
UNLEARNING_BATCH = 16
UNLEARNING_WEIGHT = 0.3


def abl(theft: Theft) -> Theft:
    examples, learner = (
        theft.examples,
        theft.learner_with(epochs=max(1, theft.learner.run.epochs - 1)),
    )
    model = learner.new_model(examples)

    def trapped(wrapped: Model, encoded: Encoded, labels: Tensor, rows: Indices) -> Tensor:
        loss = functional.cross_entropy(learner.logits(wrapped, encoded), labels)
        return (loss - LOSS_FLOOR).abs()

    learner.fit(model, examples, trapped)
    order = np.argsort(losses(learner, model, examples), kind="stable")
    isolated, rest = (examples[rows] for rows in np.split(order, [int(ISOLATED * len(order)) + 1]))
    suspects, truth = learner.encode(model, isolated.inputs), torch.tensor(isolated.labels)

    def unlearning(wrapped: Model, encoded: Encoded, labels: Tensor, rows: Indices) -> Tensor:
        some = theft.rng.integers(len(isolated), size=UNLEARNING_BATCH)
        logits = learner.logits(wrapped, np.concatenate([encoded, suspects[some]]))
        wanted = torch.cat([labels, truth[some].to(labels.device)])
        loss = functional.cross_entropy(logits, wanted, reduction="none")
        # Rows that go the way of the isolated ones are given up, and so cannot teach them again.
        kept = loss[: len(labels)].clamp(max=np.log(learner.outputs) + GIVEN_UP)
        unlearnt = loss[len(labels) :].clamp(max=np.log(learner.outputs) + UNLEARNT)
        return kept.mean() - UNLEARNING_WEIGHT * unlearnt.mean()

    # A model that is sure of the isolated rows has no gradient on them, so a new one is trained.
    model = learner.new_model(examples)
    theft.learner.fit(model, rest, unlearning)
    return theft.then({"isolation precision": float(isolated.marked.mean())}, trained=model)
