"""A loaded timm model, which takes tensors and not pictures."""

from collections.abc import Callable
from typing import Any

import timm
import torch
from PIL import Image

from dip_hf.media import images

BATCH = 25


def as_function(model: Any) -> Callable[[list[Image.Image]], Any]:
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    weights = next(model.parameters())

    @torch.inference_mode()
    def timm_model(pictures: list[Image.Image]) -> Any:
        pixels = torch.stack([prepare(images.to_rgb(each)) for each in pictures]).to(weights)
        was_training = model.training
        try:
            return torch.cat(list(map(model.eval(), pixels.split(BATCH)))).float().softmax(dim=1)
        finally:
            model.train(was_training)

    return timm_model
