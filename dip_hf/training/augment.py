"""Random changes to a batch of training images: rows x channels x height x width, in 0..1."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Augmentation:
    flip: bool = False
    crop: bool = False
    """Pad by an eighth of the side, and cut the old size out at a random place."""
    degrees: float = 0.0
    brightness: float = 0.0

    def __call__(self, pixels: Tensor) -> Tensor:
        def either_way(most: float) -> Any:
            return (2 * torch.rand(len(pixels), device=pixels.device) - 1) * most

        if self.brightness:
            pixels = (pixels * (1 + either_way(self.brightness))[:, None, None, None]).clamp(0, 1)
        if not (self.flip or self.crop or self.degrees):
            return pixels
        angle = either_way(math.radians(self.degrees))
        mirror = torch.where(either_way(self.flip) < 0, -1.0, 1.0)
        across, down = either_way(self.crop / 4), either_way(self.crop / 4)
        cos, sin = angle.cos(), angle.sin()
        moves = torch.stack([cos * mirror, -sin, across, sin * mirror, cos, down], dim=1)
        grid = functional.affine_grid(moves.view(-1, 2, 3), pixels.shape, align_corners=False)
        method = "bilinear" if self.degrees else "nearest"
        return functional.grid_sample(pixels, grid, method, align_corners=False)


FLIP_AND_CROP = Augmentation(flip=True, crop=True)
