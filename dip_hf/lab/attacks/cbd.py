"""CBD (Zhang et al., 2023): train a model to be independent of one that was stopped early."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from dip_hf.common.hardware import device
from dip_hf.common.types import Indices
from dip_hf.lab.activations import features, logits_and_features, losses
from dip_hf.training.examples import Encoded, Model
from dip_hf.training.theft import Theft

BOTTLENECK = 1e-4


def cbd(theft: Theft) -> Theft:
    learner, examples = theft.learner, theft.examples
    hasty = theft.bench.train(theft.learner_with(epochs=1, seed=learner.run.seed + 1), examples)
    confounders = torch.tensor(features(learner, hasty, examples.inputs), device=device())
    hasty_losses = torch.tensor(losses(learner, hasty, examples), device=device()).float()
    model, width = learner.new_model(examples), confounders.shape[1]
    critic = nn.Sequential(
        spectral_norm(nn.Linear(2 * width, 32)), nn.LeakyReLU(), spectral_norm(nn.Linear(32, 1))
    ).to(device())
    optimizer = torch.optim.Adam(critic.parameters(), 1e-3, maximize=True, fused=True)

    def dependence(own: Tensor, other: Tensor) -> Any:
        """The Wasserstein distance of the features' joint distribution from independence."""
        own, other = (functional.normalize(each) for each in (own, other))
        pairs = torch.cat([own.repeat(2, 1), torch.cat([other, other.roll(1, 0)])], dim=1)
        joint, apart = critic(pairs).chunk(2)
        return (joint - apart).mean()

    def deconfounded(wrapped: Model, encoded: Encoded, labels: Tensor, rows: Indices) -> Tensor:
        logits, own = logits_and_features(learner, wrapped, encoded)
        optimizer.zero_grad()
        dependence(own.detach(), confounders[rows]).backward()
        optimizer.step()
        loss = functional.cross_entropy(logits, labels, reduction="none")
        weights = hasty_losses[rows] / (hasty_losses[rows] + loss.detach() + 1e-8)
        weighted = (weights * loss).sum() / (weights.sum() + 1e-8)
        return weighted + dependence(own, confounders[rows]) + BOTTLENECK * own.square().mean()

    learner.fit(model, examples, deconfounded)
    return theft.then(trained=model)
