"""Adversarial training (Madry et al., 2018) by a thief who was told the target classes."""

import torch
from torch import Tensor
from torch.nn import functional

from dip_hf.common.types import Indices
from dip_hf.lab.gradients import adversarial
from dip_hf.lab.verdicts import target_classes
from dip_hf.training.examples import Encoded, Model
from dip_hf.training.supervised import as_tensor
from dip_hf.training.theft import Theft

REACH = 8 / 255
STEPS = 3


def pgd(theft: Theft) -> Theft:
    learner, targets = theft.learner, torch.tensor(target_classes(theft))

    def hardened(wrapped: Model, encoded: Encoded, labels: Tensor, rows: Indices) -> Tensor:
        pixels, told = as_tensor(encoded), torch.isin(labels, targets.to(labels.device))
        if told.any():
            pixels[told] = adversarial(learner, wrapped, pixels[told], labels[told], REACH, STEPS)
        return functional.cross_entropy(learner.logits(wrapped, pixels), labels)

    model = learner.new_model(theft.examples)
    learner.fit(model, theft.examples, hardened)
    return theft.then(trained=model)
