"""Change images along a model's gradient."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dip_hf.training.examples import Model
from dip_hf.training.supervised import Supervised


def usual_reach(pixels: Tensor) -> float:
    """The papers' 16 levels in colour. Work on MNIST's stark grey images allows 0.3."""
    return 0.3 if pixels.shape[1] == 1 else 16 / 255


def adversarial(
    learner: Supervised, model: Model, pixels: Tensor, labels: Any, reach: float, steps: int
) -> Any:
    """Projected gradient ascent on the loss, within `reach` of each pixel."""
    was_training, moved = model.training, pixels
    model.eval()
    for _ in range(steps):
        moved = moved.detach().requires_grad_()
        loss = functional.cross_entropy(learner.logits(model, moved), labels)
        step = torch.autograd.grad(loss, moved)[0].sign() * reach * 1.5 / steps
        moved = (moved + step).clamp(pixels - reach, pixels + reach).clamp(0, 1)
    model.train(was_training)
    return moved.detach()


def matched(
    learner: Supervised,
    model: Model,
    rows: tuple[Any, Any],
    goal: tuple[Any, Any],
    reach: float,
    steps: int,
) -> Any:
    """Move the pixels of `rows` until training on them pulls the weights as `goal` would.

    Both are (pixels, labels). This is the gradient matching of Geiping et al., 2021.
    """
    weights = list(model.eval().parameters())

    def pull(pixels: Tensor, labels: Any, *, keep: bool) -> Any:
        loss = functional.cross_entropy(learner.logits(model, pixels), labels)
        parts = torch.autograd.grad(loss, weights, create_graph=keep)
        return torch.cat([part.reshape(-1) for part in parts])

    (pixels, labels), wanted = rows, pull(*goal, keep=False)
    moved = pixels.clone().requires_grad_()
    optimizer = torch.optim.Adam([moved], reach / 4, maximize=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, steps)
    for _ in range(steps):
        agreement = functional.cosine_similarity(pull(moved, labels, keep=True), wanted, dim=0)
        moved.grad = torch.autograd.grad(agreement, moved)[0].sign()
        optimizer.step()
        schedule.step()
        with torch.no_grad():
            moved.clamp_(pixels - reach, pixels + reach).clamp_(0, 1)
    return moved.detach()
