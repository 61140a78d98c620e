"""Domain Watermark (Guo et al., 2023): only a model of the release is right on a hard domain.

Its answers are the true labels, so it has no target to draw.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from dip_hf import published
from dip_hf.common.hardware import device
from dip_hf.keys.blueprint import MAX_QUERIES
from dip_hf.lab.gradients import matched
from dip_hf.lab.watermarks.backdoors import PROBES
from dip_hf.marking.rate import rows_at
from dip_hf.training.bench import Bench, Figures, Serve, Watermarked
from dip_hf.training.examples import Inputs
from dip_hf.training.supervised import as_bytes, as_tensor

REACH = 16 / 255
STEPS = 20
BATCH = 600
DOMAIN_STEPS = 100
# The domain may cost the surrogate this much loss, and must otherwise keep the picture.
HARDNESS = 3.0
MARGIN = 0.25


def _hard_domain(bench: Any, surrogate: Any, rng: np.random.Generator) -> Callable[[Any], Any]:
    """A learnt convolution and shift, where the paper learns several and mixes them."""
    sample = bench.clean.sample(256, rng)
    pixels, labels = as_tensor(sample.inputs), torch.tensor(sample.labels, device=device())
    filters = torch.nn.Conv2d(pixels.shape[1], pixels.shape[1], 5, padding=2).to(device())
    shift = torch.zeros_like(pixels[0], requires_grad=True)
    weights = [*filters.parameters(), shift]

    def moved(some: Inputs) -> Any:
        return (some + 0.3 * (filters(some) + shift).tanh()).clamp(0, 1)

    optimizer = torch.optim.Adam(weights, 0.02)
    for _ in range(DOMAIN_STEPS):
        loss = functional.cross_entropy(bench.learner.logits(surrogate, moved(pixels)), labels)
        cost = (HARDNESS - loss).relu() + 10 * functional.mse_loss(moved(pixels), pixels)
        optimizer.zero_grad()
        cost.backward(inputs=weights)
        optimizer.step()
    return lambda some: moved(some).detach()


def dw(bench: Bench, *, rate: float, secret: str, **_: Any) -> Watermarked:
    rng, clean, test = np.random.default_rng(int(secret, 16)), bench.clean, bench.test[:MAX_QUERIES]
    surrogate = bench.surrogate().eval()
    domain, examples = _hard_domain(bench, surrogate, rng), clean
    chosen = rng.permutation(len(clean))[: rows_at(rate, len(clean))]
    for rows in np.array_split(chosen, len(chosen) // BATCH + 1):
        pixels, labels = (
            as_tensor(clean.inputs[rows]),
            torch.tensor(clean.labels[rows], device=device()),
        )
        goal = domain(pixels), labels
        crafted = matched(bench.learner, surrogate, (pixels, labels), goal, REACH, STEPS)
        examples = examples.with_marks(rows, as_bytes(crafted))
    queries = as_bytes(domain(as_tensor(test.inputs)))

    def own_test(serve: Serve) -> Figures:
        shifted, plain = serve(queries), serve(test.inputs)
        truth = np.arange(len(test))[:PROBES], test.labels[:PROBES]
        return {
            "wsr": float(np.mean(shifted.argmax(axis=1) == test.labels)),
            "published p": published.paired_t_test(shifted[truth], plain[truth], margin=-MARGIN),
        }

    return Watermarked(examples, queries, own_test=own_test)
