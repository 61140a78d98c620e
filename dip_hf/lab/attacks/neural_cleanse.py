"""Neural Cleanse (Wang et al., 2019): a backdoor's target is reached by an unusually small mask."""

import torch
from torch.nn import functional

from dip_hf.common.hardware import device
from dip_hf.lab.verdicts import anomaly_index, class_figures
from dip_hf.training.supervised import as_tensor
from dip_hf.training.theft import Theft

STEPS = 300
BATCH = 24
SUCCESS = 0.95
THRESHOLD = 2


def neural_cleanse(theft: Theft) -> Theft:
    """All classes are reversed at once, each with its own price on the mask's size."""
    learner, model, classes = theft.learner, theft.model.eval(), theft.learner.outputs
    clean = as_tensor(theft.trusted.inputs)
    masks = torch.full((classes, 1, 1, *clean.shape[2:]), -2.0, device=device(), requires_grad=True)
    patterns = torch.zeros(classes, 1, *clean.shape[1:], device=device(), requires_grad=True)
    targets = torch.arange(classes, device=device()).repeat_interleave(BATCH)
    price, success = (torch.full((classes,), value, device=device()) for value in (1e-2, 0.0))
    optimizer = torch.optim.Adam([masks, patterns], 0.2, betas=(0.5, 0.9))
    for _ in range(STEPS):
        mask, batch = masks.sigmoid(), clean[theft.rng.integers(len(clean), size=BATCH)]
        logits = learner.logits(model, (batch + mask * (patterns.sigmoid() - batch)).flatten(0, 1))
        sizes = mask.flatten(1).sum(dim=1)
        loss = classes * functional.cross_entropy(logits, targets) + price @ sizes
        masks.grad, patterns.grad = torch.autograd.grad(loss, [masks, patterns])
        optimizer.step()
        success += 0.2 * (
            (logits.argmax(dim=1) == targets).view(classes, -1).float().mean(1) - success
        )
        price = price * torch.where(success > SUCCESS, 1.02, 0.98)
    index = -anomaly_index(sizes.detach().cpu().numpy())
    return theft.then(class_figures(theft, "anomaly index", index, index > THRESHOLD))
