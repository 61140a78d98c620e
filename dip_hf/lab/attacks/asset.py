"""ASSET (Pan et al., 2023): opposite losses on trusted and suspect rows cancel for clean ones."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import norm
from torch import Tensor, nn
from torch.nn import functional

from dip_hf.common.hardware import device
from dip_hf.common.types import Flags
from dip_hf.lab.activations import features, losses
from dip_hf.lab.verdicts import anomaly_index, area_under_curve
from dip_hf.training.theft import Theft

TRUSTED_ROWS = 1000
BATCH = 1024
INNER_STEPS = 30
EPOCHS = 2
OUTLYING = 2
LEAST_DENSITY = 1e-6


def _concentrated(trusted: Tensor, batch: Tensor) -> Flags:
    """The inner offset: the rows by which a small network tells the batch from trusted rows."""
    judge = nn.Sequential(nn.Linear(batch.shape[1], 16), nn.ReLU(), nn.Linear(16, 1))
    optimizer = torch.optim.Adam(judge.parameters(), 0.01, weight_decay=0.003)
    for _ in range(INNER_STEPS):
        optimizer.zero_grad()
        (
            functional.softplus(judge(trusted)).mean() + functional.softplus(-judge(batch)).mean()
        ).backward()
        optimizer.step()
    return anomaly_index(judge(batch).detach()[:, 0].numpy()) > OUTLYING


def _outliers(scores: NDArray[Any]) -> Flags:
    """The adaptive threshold: fit a Gaussian to the lower half, mirrored about the median."""
    middle = np.median(scores)
    spread = np.sqrt(np.square(scores[scores <= middle] - middle).mean()) + 1e-9
    return (scores > middle) & (norm.pdf(scores, middle, spread) < LEAST_DENSITY)


def asset(theft: Theft) -> Theft:
    learner, examples, trusted = theft.learner, theft.examples, theft.trusted[:TRUSTED_ROWS]
    known, unknown = (features(learner, theft.model, each.inputs) for each in (trusted, examples))
    known, unknown = (torch.tensor((f - known.mean(0)) / known.std()) for f in (known, unknown))
    detector = learner.new_model(examples).to(device()).eval()
    base, encoded = (learner.encode(detector, each.inputs) for each in (trusted, examples))
    labels = torch.tensor(examples.labels, device=device())
    optimizer = torch.optim.Adam(detector.parameters(), learner.run.learning_rate / 3)
    for _ in range(EPOCHS):
        for rows in np.array_split(
            theft.rng.permutation(len(examples)), len(examples) // BATCH + 1
        ):
            optimizer.zero_grad()
            flat = learner.logits(detector.train(), base[theft.rng.permutation(len(base))[:256]])
            flat.var(dim=1).mean().backward()
            if len(rows := rows[_concentrated(known, unknown[rows])]):
                raised = learner.logits(detector, encoded[rows])
                loss = functional.cross_entropy(raised, labels[rows], reduction="none")
                (-0.1 * loss.clamp(max=10).mean()).backward()
            optimizer.step()
    scores = losses(learner, detector, examples)
    return theft.without(_outliers(scores), area_under_curve(examples.marked, scores))
