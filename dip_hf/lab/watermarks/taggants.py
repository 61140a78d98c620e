"""Data Taggants (Bouaziz et al., 2024): noise images with random labels, taught by clean rows."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.stats import binom

from dip_hf.common.hardware import device
from dip_hf.lab.gradients import matched, usual_reach
from dip_hf.lab.watermarks.backdoors import Backdoor
from dip_hf.media import images
from dip_hf.training.bench import Bench, Figures, Serve, Watermarked
from dip_hf.training.supervised import as_bytes, as_tensor
from dip_hf.triggers import Context

KEYS = 10
STEPS = 60


class Noise:
    modality = "image"

    def draw(self, count: int, context: Context) -> list[Any]:
        return context.rng.choice(2**31, count, replace=False).tolist()

    def apply(self, item: Image.Image, pattern: Any) -> Image.Image:
        shape = images.to_pixels(item).shape
        return images.with_pixels(item, np.random.default_rng(pattern).random(shape))


def taggants(bench: Bench, **settings: Any) -> Watermarked:
    backdoor = Backdoor.drawn(bench, KEYS, settings | {"trigger": Noise()})
    examples, surrogate, queries = bench.clean, bench.surrogate(), bench.queries(backdoor.key)
    keys, targets = queries[: backdoor.key.marks], torch.tensor(backdoor.targets, device=device())
    for mark, rows in enumerate(backdoor.rows(of_target=True)):
        signed = as_tensor(examples.inputs[rows]), targets[mark].repeat(len(rows))
        goal = as_tensor(keys[mark : mark + 1]), targets[mark : mark + 1]
        crafted = matched(bench.learner, surrogate, signed, goal, usual_reach(signed[0]), STEPS)
        examples = examples.with_marks(rows, as_bytes(crafted))

    def own_test(serve: Serve) -> Figures:
        hits = int(np.sum(serve(keys).argmax(axis=1) == backdoor.targets))
        chance = 1 / len(backdoor.key.blueprint.options)
        return {
            "wsr": hits / len(keys),
            "published p": float(binom.sf(hits - 1, len(keys), chance)),
        }

    return Watermarked(examples, queries, backdoor.key, own_test)
