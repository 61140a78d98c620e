"""MM-BD (Wang et al., 2024): a backdoor's target has an unusually large maximum margin."""

import numpy as np
import torch
from scipy.stats import gamma

from dip_hf.common.hardware import device
from dip_hf.lab.verdicts import class_figures
from dip_hf.training.supervised import as_tensor
from dip_hf.training.theft import Theft

STARTS = 10
STEPS = 150
LEVEL = 0.05


def mm_bd(theft: Theft) -> Theft:
    learner, model, classes = theft.learner, theft.model.eval(), theft.learner.outputs
    shape = as_tensor(theft.examples.inputs[:1]).shape[1:]
    pixels = torch.rand(classes * STARTS, *shape, device=device(), requires_grad=True)
    own = torch.eye(classes, dtype=torch.bool, device=device()).repeat_interleave(STARTS, dim=0)
    optimizer = torch.optim.Adam([pixels], 0.05, maximize=True)
    for _ in range(STEPS):
        logits = learner.logits(model, pixels)
        margins = logits[own] - logits.masked_fill(own, -torch.inf).amax(dim=1)
        pixels.grad = torch.autograd.grad(margins.sum(), pixels)[0]
        optimizer.step()
        with torch.no_grad():
            pixels.clamp_(0, 1)
    best = margins.detach().view(classes, STARTS).amax(dim=1).clamp(min=1e-3).cpu().numpy()
    others, p_value = np.sort(best)[:-1].astype(float), 1.0
    if np.ptp(others) > 1e-6:
        p_value = 1 - gamma.cdf(best.max(), *gamma.fit(others, floc=0)) ** len(others)
    flagged = (best == best.max()) & (p_value < LEVEL)
    figures = class_figures(theft, "largest margin", best, flagged)
    return theft.then({"MM-BD p": float(p_value)} | figures)
