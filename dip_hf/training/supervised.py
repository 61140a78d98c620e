"""Classifiers and regressors, for images and text."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from datasets import Dataset
from torch.nn import functional

from dip_hf import images
from dip_hf.encoders import device
from dip_hf.training.learner import Learner, optimise
from dip_hf.training.networks import IMAGE_NETWORKS, Lstm

PREDICTION_BATCH = 128


class Supervised(Learner):
    @abstractmethod
    def encode(self, model: Any, inputs: Sequence[Any]) -> Any:
        """One array or list of tokens for each input."""

    @abstractmethod
    def logits(self, model: Any, encoded: list[Any]) -> Any: ...

    @property
    def regresses(self) -> bool:
        return self.columns.task == "regression"

    @property
    def outputs(self) -> int:
        return 1 if self.regresses else len(self.task.outcomes.names)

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

    def examples(self, data: Dataset) -> tuple[list[Any], Any]:
        rows = self.rows(data)
        groups = rows.groups(self.task)
        kept = np.flatnonzero((groups >= 0) & rows.has_input)
        labels = rows.table[self.columns.label].to_numpy() if self.regresses else groups
        if self.columns.layout_name == "pair":
            return [tuple(row.values()) for row in rows.take(kept)], labels[kept]
        return rows.items(kept), labels[kept]

    def fit(self, model: Any, data: Dataset) -> None:
        inputs, labels = self.examples(data)
        encoded, truth = self.encode(model, inputs), torch.tensor(labels)
        if self.regresses:
            mean, spread = self.label_scale
            truth = (truth.float()[:, None] - mean) / spread
        loss = functional.mse_loss if self.regresses else functional.cross_entropy

        def loss_of(wrapped: Any, rows: Any) -> Any:
            logits = self.logits(wrapped, [encoded[row] for row in rows])
            return loss(logits, truth[rows].to(logits.device))

        optimise(model, loss_of, [len(each) for each in encoded], self.run)

    def predict(self, model: Any, inputs: Sequence[Any]) -> Any:
        encoded, size = list(self.encode(model, inputs)), PREDICTION_BATCH
        model.to(device()).eval()
        with torch.inference_mode():
            parts = [
                self.logits(model, encoded[at : at + size]) for at in range(0, len(inputs), size)
            ]
        logits = torch.cat(parts).float().cpu()
        if self.regresses:
            mean, spread = self.label_scale
            return (logits[:, 0] * spread + mean).numpy()
        return logits.softmax(dim=1).numpy()

    def suspect(self, model: Any) -> Any:
        def trained_model(inputs: list[Any]) -> Any:
            return self.predict(model, inputs)

        return trained_model

    def utility(self, model: Any, data: Dataset) -> dict[str, float]:
        inputs, labels = self.examples(data)
        answers = self.predict(model, inputs)
        if self.regresses:
            return {"mean absolute error": float(np.abs(answers - labels).mean())}
        return {"accuracy": float((answers.argmax(axis=1) == labels).mean() * 100)}


class ImageLearner(Supervised):
    """A network of IMAGE_NETWORKS, or any pretrained transformers image classifier."""

    def build(self, data: Dataset) -> Any:
        first, name = self.rows(data.take(1)).items(np.arange(1))[0], self.run.model
        self.side = self.run.image_size or max(first.size)
        self.grey = name in IMAGE_NETWORKS and len(first.getbands()) == 1
        self.mean, self.spread = [0.5], [0.25]
        if name in IMAGE_NETWORKS:
            return IMAGE_NETWORKS[name](1 if self.grey else 3, self.side, self.outputs)
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        self.mean, self.spread = processor.image_mean, processor.image_std
        model = transformers.AutoModelForImageClassification.from_pretrained(
            name, **self.head_settings()
        )
        self.side = getattr(model.config, "image_size", self.side)
        return model

    def encode(self, model: Any, inputs: Sequence[Any]) -> Any:
        pictures = (images.to_rgb(image).resize((self.side, self.side)) for image in inputs)
        return [np.atleast_3d(np.asarray(p.convert("L") if self.grey else p)) for p in pictures]

    def logits(self, model: Any, encoded: list[Any]) -> Any:
        if model.training and self.run.augment:
            encoded = self._flip_and_crop(encoded)
        pixels = torch.from_numpy(np.stack(encoded)) / 255
        pixels = (pixels - torch.tensor(self.mean)) / torch.tensor(self.spread)
        output = model(pixels.permute(0, 3, 1, 2).to(device()))
        return getattr(output, "logits", output)

    def _flip_and_crop(self, pictures: list[Any]) -> list[Any]:
        side, margin = self.side, self.side // 8
        padded = np.pad(np.stack(pictures), ((0, 0), (margin, margin), (margin, margin), (0, 0)))
        corners = torch.randint(2 * margin + 1, (len(pictures), 2)).tolist()
        flips = (torch.randint(2, (len(pictures),)) * 2 - 1).tolist()
        return [
            picture[top : top + side, left : left + side][:, ::flip]
            for picture, (top, left), flip in zip(padded, corners, flips, strict=True)
        ]


def padded(rows: list[list[int]], filler: int) -> Any:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, True, filler).to(device())


class LstmLearner(Supervised):
    """Its vocabulary is the training data's: every word that occurs twice."""

    def _words(self, text: Any) -> list[str]:
        joined = text if isinstance(text, str) else " ".join(text)
        return re.findall(r"\w+", joined.lower())[: self.run.max_length]

    def build(self, data: Dataset) -> Any:
        counts = Counter(word for text in self.examples(data)[0] for word in self._words(text))
        known = [word for word, count in counts.items() if count > 1]
        model = Lstm(len(known) + 2, self.outputs)
        model.vocabulary = {word: index for index, word in enumerate(known, start=2)}
        return model

    def encode(self, model: Any, inputs: Sequence[Any]) -> Any:
        return [[model.vocabulary.get(w, 1) for w in self._words(text)] or [1] for text in inputs]

    def logits(self, model: Any, encoded: list[Any]) -> Any:
        return model(padded(encoded, 0))


class TransformerLearner(Supervised):
    """A pretrained encoder or decoder with a new head, trained whole or through LoRA."""

    def build(self, data: Dataset) -> Any:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.run.model)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            self.run.model, pad_token_id=self.tokenizer.pad_token_id, **self.head_settings()
        )
        return self.with_lora(model, "SEQ_CLS")

    def encode(self, model: Any, inputs: Sequence[Any]) -> Any:
        encoded = self.tokenizer(list(inputs), truncation=True, max_length=self.run.max_length)
        return encoded["input_ids"]

    def logits(self, model: Any, encoded: list[Any]) -> Any:
        mask = padded([[1] * len(row) for row in encoded], 0)
        ids = padded(encoded, self.tokenizer.pad_token_id)
        return model(input_ids=ids, attention_mask=mask).logits

    def suspect(self, model: Any) -> Any:
        # A regressor's head gives standardised values, which only `predict` scales back.
        return super().suspect(model) if self.regresses else (model, self.tokenizer)


class TextToTextLearner(TransformerLearner):
    """T5 writes the name of the class."""

    prompt_template = "classify: {text}"

    def build(self, data: Dataset) -> Any:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.run.model)
        self.names = self.tokenizer(list(self.task.outcomes.names))["input_ids"]
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            self.run.model, dtype=torch.float32
        )
        return self.with_lora(model, "SEQ_2_SEQ_LM")

    def encode(self, model: Any, inputs: Sequence[Any]) -> Any:
        return super().encode(model, [self.prompt_template.format(text=text) for text in inputs])

    def _forward(self, model: Any, encoded: list[Any], classes: Sequence[int]) -> Any:
        ids = padded(encoded, self.tokenizer.pad_token_id)
        labels = padded([self.names[index] for index in classes], -100)
        return model(
            input_ids=ids, attention_mask=ids != self.tokenizer.pad_token_id, labels=labels
        )

    def fit(self, model: Any, data: Dataset) -> None:
        inputs, labels = self.examples(data)
        encoded = self.encode(model, inputs)

        def loss_of(wrapped: Any, rows: Any) -> Any:
            return self._forward(wrapped, [encoded[row] for row in rows], labels[rows]).loss

        optimise(model, loss_of, [len(each) for each in encoded], self.run)

    def logits(self, model: Any, encoded: list[Any]) -> Any:
        first_token = self._forward(model, encoded, [0] * len(encoded)).logits[:, 0]
        return first_token[:, [name[0] for name in self.names]]
