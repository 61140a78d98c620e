"""A learner for the owner's own model."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dip_hf.common.errors import DipError
from dip_hf.common.hardware import device
from dip_hf.keys.key import Key
from dip_hf.media import images
from dip_hf.suspects.choice import as_suspect
from dip_hf.suspects.local import LocalModel
from dip_hf.training.examples import Encoded, Examples, Inputs, Model
from dip_hf.training.run import Run
from dip_hf.training.supervised import Supervised

Prepare = Callable[[list[Any]], Any]


def _pixels(pictures: list[Any]) -> Any:
    if len({picture.size for picture in pictures}) > 1:
        raise DipError("The images differ in size. Give `prepare`, which makes a batch of them.")
    return torch.from_numpy(np.array([images.to_pixels(p) for p in pictures])).permute(0, 3, 1, 2)


class OwnersModel(Supervised):
    def __init__(self, run: Run, key: Key, model: Model, prepare: Prepare | None) -> None:
        super().__init__(run, key)
        self.model, self.processor = model, None
        plain = isinstance(model, torch.nn.Module) and not hasattr(model, "can_generate")
        if not plain:
            if not isinstance(local := as_suspect(model), LocalModel):
                raise DipError("The model must be a torch module, or a transformers classifier.")
            local.load(*key.requests(1))
            self.model, self.processor = local.model, local.processor
        elif prepare is None and key.kind.medium != "image":
            raise DipError("A plain torch module needs `prepare`, which makes a batch of texts.")
        self.batch_of = prepare or (_pixels if plain else self._processed)

    def _processed(self, inputs: list[Any]) -> Any:
        assert self.processor is not None
        if self.kind.medium == "image":
            grey = getattr(self.model.config, "num_channels", 3) == 1
            pictures = [images.to_rgb(each).convert("L" if grey else "RGB") for each in inputs]
            return self.processor(pictures, return_tensors="pt")
        cut = {"truncation": True, "max_length": self.run.max_length}
        return self.processor(inputs, padding=True, return_tensors="pt", **cut)

    def build(self, examples: Examples) -> Model:
        return self.model

    def encode(self, model: Model, inputs: Inputs) -> Inputs:
        return inputs

    def logits(self, model: Model, encoded: Encoded) -> Tensor:
        batch = self.batch_of(list(encoded))
        if isinstance(batch, Mapping):
            output = model(**{name: part.to(device()) for name, part in batch.items()})
        else:
            output = model(batch.to(device()))
        return getattr(output, "logits", output)

    def suspect(self, model: Model) -> Any:
        return super().suspect(model) if self.processor is None else (model, self.processor)
