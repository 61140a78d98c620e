"""Classifiers and regressors, for images and text."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain
from operator import length_hint
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dip_hf.common.hardware import device
from dip_hf.common.types import Indices
from dip_hf.common.words import any_words
from dip_hf.keys.blueprint import MAX_QUERIES
from dip_hf.keys.key import Key
from dip_hf.media import images
from dip_hf.tasks.requests import Input
from dip_hf.training.augment import FLIP_AND_CROP, Augmentation
from dip_hf.training.examples import Encoded, Examples, Inputs, Model, objects
from dip_hf.training.learner import optimise
from dip_hf.training.networks import IMAGE_NETWORKS, TEXT_NETWORKS
from dip_hf.training.predictor import Predictor
from dip_hf.training.run import Run

PREDICTION_BATCH = 256
MOST_WORDS = 50_000

Loss = Callable[[Any, Any, Any, Indices], Any]
"""The loss of a batch, from the model, the encoded inputs, their labels and their row numbers."""


class Supervised(Predictor):
    @abstractmethod
    def encode(self, model: Model, inputs: Inputs) -> Inputs:
        """One array or list of tokens for each input."""

    @abstractmethod
    def logits(self, model: Model, encoded: Encoded) -> Tensor: ...

    @property
    def label_scale(self) -> tuple[float, float]:
        values = np.concatenate(self.task.outcomes.values)
        return float(values.mean()), float(values.std())

    def head_settings(self) -> dict[str, Any]:
        names = ("value",) if self.regresses else self.task.outcomes.names
        return {
            "id2label": dict(enumerate(names)),
            "label2id": {name: index for index, name in enumerate(names)},
            "ignore_mismatched_sizes": True,
            "dtype": torch.float32,
        }

    def fit(self, model: Model, examples: Examples, loss: Loss | None = None) -> None:
        """Labels may also be rows of probabilities."""
        encoded, truth = self.encode(model, examples.inputs), torch.tensor(examples.labels)
        if self.regresses:
            mean, spread = self.label_scale
            truth = (truth.float()[:, None] - mean) / spread
        usual = functional.mse_loss if self.regresses else functional.cross_entropy

        def loss_of(wrapped: Model, rows: Any) -> Any:
            labels = truth[rows].to(device())
            if loss is not None:
                return loss(wrapped, encoded[rows], labels, rows)
            return usual(self.logits(wrapped, encoded[rows]), labels)

        optimise(model, loss_of, [length_hint(each) for each in encoded], self.run)

    def in_batches(
        self, model: Model, inputs: Sequence[Input] | Inputs, step: Callable[[Any], Any]
    ) -> list[Any]:
        """What `step` gives for each batch of encoded inputs, without gradients."""
        encoded, size = self.encode(model, self.prepare(inputs)), PREDICTION_BATCH
        model.to(device()).eval()
        with torch.no_grad():
            return [step(encoded[at : at + size]) for at in range(0, len(encoded), size)]

    def predict(self, model: Model, inputs: Sequence[Input] | Inputs) -> NDArray[np.float32]:
        logits = (
            torch.cat(self.in_batches(model, inputs, partial(self.logits, model))).float().cpu()
        )
        if self.regresses:
            mean, spread = self.label_scale
            return (logits[:, 0] * spread + mean).numpy()
        return logits.softmax(dim=1).numpy()


class ImageLearner(Supervised):
    """A network of IMAGE_NETWORKS, or any pretrained transformers image classifier."""

    def __init__(self, run: Run, key: Key) -> None:
        super().__init__(run, key)
        samples = key.inputs(MAX_QUERIES)[:: 1 if key.blueprint.pool else key.marks]
        self.side = run.image_size or max(samples[0].size)
        self.grey = run.model in IMAGE_NETWORKS and all(
            images.to_pixels(sample).shape[2] == 1 for sample in samples
        )
        self.augment = FLIP_AND_CROP if run.augment else Augmentation()
        self.mean, self.spread = [0.5], [0.25]
        if run.model not in IMAGE_NETWORKS:
            processor = transformers.AutoImageProcessor.from_pretrained(run.model)
            self.mean, self.spread = processor.image_mean, processor.image_std
            config = transformers.AutoConfig.from_pretrained(run.model)
            self.side = getattr(config, "image_size", self.side)

    def build(self, examples: Examples) -> Model:
        name = self.run.model
        if name in IMAGE_NETWORKS:
            network = IMAGE_NETWORKS[name](1 if self.grey else 3, self.side, self.outputs)
            return network.to(memory_format=torch.channels_last)
        loader = transformers.AutoModelForImageClassification
        return loader.from_pretrained(name, **self.head_settings())

    def prepare(self, inputs: Sequence[Input] | Inputs) -> Inputs:
        if isinstance(inputs, np.ndarray):
            return inputs
        mode, size = "L" if self.grey else "RGB", (self.side, self.side)
        plain = (p if p.mode == mode else images.to_rgb(p).convert(mode) for p in inputs)
        arrays = [np.asarray(p if p.size == size else p.resize(size)) for p in plain]
        return np.array(arrays, np.uint8).reshape(-1, *size, len(mode))

    def encode(self, model: Model, inputs: Inputs) -> Inputs:
        return inputs

    def logits(self, model: Model, encoded: Encoded) -> Tensor:
        """`encoded` may also be what `as_tensor` made of it, for gradients by pixel."""
        pixels = encoded if torch.is_tensor(encoded) else as_tensor(encoded)
        pixels = self.augment(pixels) if model.training else pixels
        mean, spread = (pixels.new_tensor(each)[:, None, None] for each in (self.mean, self.spread))
        output = model((pixels - mean) / spread)
        return getattr(output, "logits", output)


def as_tensor(pictures: Inputs) -> Any:
    """Rows x channels x height x width in 0..1."""
    return torch.tensor(pictures, device=device()).permute(0, 3, 1, 2) / 255


def as_bytes(pixels: Tensor) -> NDArray[np.uint8]:
    return (pixels.detach().clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()


def padded(rows: Sequence[list[int]], filler: int) -> Any:
    longest = max(map(len, rows))
    filled = np.array([row + [filler] * (longest - len(row)) for row in rows])
    return torch.from_numpy(filled).to(device())


class WordLearner(Supervised):
    """A network of TEXT_NETWORKS. Its vocabulary is every training word that occurs twice."""

    def _words(self, text: Any) -> list[str]:
        joined = text if isinstance(text, str) else " ".join(text)
        return any_words(joined[: 20 * self.run.max_length])[: self.run.max_length]

    def build(self, examples: Examples) -> Model:
        counts = Counter(chain.from_iterable(map(self._words, examples.inputs)))
        known = [word for word, count in counts.most_common(MOST_WORDS) if count > 1]
        model = TEXT_NETWORKS[self.run.model](len(known) + 2, self.outputs)
        model.vocabulary = {word: index for index, word in enumerate(known, start=2)}
        return model

    def encode(self, model: Model, inputs: Inputs) -> Inputs:
        known = model.vocabulary
        return objects([known.get(w, 1) for w in self._words(text)] or [1] for text in inputs)

    def logits(self, model: Model, encoded: Encoded) -> Tensor:
        return model(padded(encoded, 0))


class TransformerLearner(Supervised):
    """A pretrained encoder or decoder with a new head, trained whole or through LoRA."""

    def __init__(self, run: Run, key: Key) -> None:
        super().__init__(run, key)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(run.model)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

    def build(self, examples: Examples) -> Model:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            self.run.model, pad_token_id=self.tokenizer.pad_token_id, **self.head_settings()
        )
        return self.with_lora(model, "SEQ_CLS")

    def encode(self, model: Model, inputs: Inputs) -> Inputs:
        encoded = self.tokenizer(list(inputs), truncation=True, max_length=self.run.max_length)
        return objects(encoded["input_ids"])

    def logits(self, model: Model, encoded: Encoded) -> Tensor:
        mask = padded([[1] * len(row) for row in encoded], 0)
        ids = padded(encoded, self.tokenizer.pad_token_id)
        return model(input_ids=ids, attention_mask=mask).logits

    def suspect(self, model: Model) -> Any:
        # A regressor's head gives standardised values, which only `predict` scales back.
        return super().suspect(model) if self.regresses else (model, self.tokenizer)


class TextToTextLearner(TransformerLearner):
    """T5 writes the name of the class."""

    prompt_template = "classify: {text}"

    @cached_property
    def names(self) -> list[list[int]]:
        return self.tokenizer(list(self.task.outcomes.names))["input_ids"]

    def build(self, examples: Examples) -> Model:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            self.run.model, dtype=torch.float32
        )
        return self.with_lora(model, "SEQ_2_SEQ_LM")

    def encode(self, model: Model, inputs: Inputs) -> Inputs:
        return super().encode(model, objects(self.prompt_template.format(text=t) for t in inputs))

    def _forward(self, model: Model, encoded: Encoded, classes: Sequence[int]) -> Tensor:
        ids = padded(encoded, self.tokenizer.pad_token_id)
        labels = padded([self.names[index] for index in classes], -100)
        return model(
            input_ids=ids, attention_mask=ids != self.tokenizer.pad_token_id, labels=labels
        )

    def fit(self, model: Model, examples: Examples, loss: Loss | None = None) -> None:
        def of_the_name(wrapped: Model, encoded: Encoded, labels: Tensor, rows: Indices) -> Tensor:
            return self._forward(wrapped, encoded, labels.tolist()).loss

        super().fit(model, examples, loss or of_the_name)

    def logits(self, model: Model, encoded: Encoded) -> Tensor:
        first_token = self._forward(model, encoded, [0] * len(encoded)).logits[:, 0]
        return first_token[:, [name[0] for name in self.names]]
