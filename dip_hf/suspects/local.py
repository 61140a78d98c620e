"""A transformers model, pipeline or PEFT adapter on this machine."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from dip_hf.common.errors import DipError
from dip_hf.common.hardware import device
from dip_hf.media import images
from dip_hf.suspects.base import NOT_A_TABLE_MODEL, Access, Answers, Scope, Suspect, plain_answer
from dip_hf.suspects.heads import HEADS, LONGEST_INPUT
from dip_hf.suspects.loading import is_picture, load_model, load_processor
from dip_hf.suspects.losses import in_best_layout
from dip_hf.tasks.requests import (
    Classify,
    Compare,
    Generate,
    NextToken,
    Prompt,
    Request,
    ScoreFile,
    ScoreRow,
    ScoreText,
    as_text,
)

BATCH = 25
NEXT_TOKENS = 200


class LocalModel(Suspect):
    def __init__(self, model: Any, processor: Any = None) -> None:
        """`model` is a name, a folder or a loaded model."""
        self.model, self.processor = model, processor
        name = model if isinstance(model, str) else model.name_or_path or type(model).__name__
        # A report may be shared, and the owner's folders are no part of it.
        self.description = f"{Path(name).name if Path(name).is_absolute() else name} (local)"
        self._place = str(Path(name).resolve()) if Path(name).is_dir() else name

    @property
    def identity(self) -> str:
        return self._place

    def access(self, like: ScoreRow) -> Access:
        return "losses" if type(like) in HEADS else "answers"

    def load(self, request: Request) -> None:
        if isinstance(request, Classify) and isinstance(request.input, dict):
            raise DipError(NOT_A_TABLE_MODEL)
        name = self.model if isinstance(self.model, str) else ""
        is_path = name.startswith((".", "/", "~")) or name.count("/") > 1
        if is_path and not Path(name).is_dir():
            raise DipError(f"There is no folder {name}.")
        try:
            if name:
                self.model = load_model(name, request).to(device())
            if self.processor is None:
                self.processor = load_processor(name, self.model, request)
        except DipError:
            raise
        except (OSError, ValueError, ImportError) as error:
            raise DipError(f"Cannot load {self.description}: {str(error).strip()[:400]}") from error
        writes = isinstance(request, Prompt | ScoreText)
        if self.model.can_generate() != writes and not isinstance(request, Compare | ScoreFile):
            task = "generation" if writes else "labelled data"
            raise DipError(
                f"The key is for {task}, and {self.description} is not. To audit a "
                "generative model with a classification key, give a prompt template."
            )

    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:
        self.load(first := next(iter(requests.values())))
        methods: dict[type, Callable[[list[Any]], Iterable[Any]]] = {
            Classify: self._classify,
            Generate: self._generate,
            NextToken: self._next_token,
            **{of: partial(losses, self.model, self.processor) for of, losses in HEADS.items()},
        }
        # Inputs of like length need little padding.
        numbers = sorted(requests, key=lambda n: is_picture(first) or len(str(requests[n].input)))
        was_training = self.model.training
        self.model.eval()
        try:
            if isinstance(first, ScoreText) and first.other_layouts:
                requests = in_best_layout(self.model, self.processor, requests)
            for start in range(0, len(numbers), BATCH):
                batch = numbers[start : start + BATCH]
                with torch.inference_mode():
                    answers = list(methods[type(first)]([requests[number] for number in batch]))
                yield from zip(batch, map(plain_answer, answers), strict=True)
        finally:
            self.model.train(was_training)

    def _padded(self, rows: list[dict[str, list[int]]], side: str) -> dict[str, Any]:
        """Pad by hand: many language models' tokenizers have no padding token."""
        filler = self.processor.pad_token_id or self.processor.eos_token_id or 0
        return {
            name: torch.nn.utils.rnn.pad_sequence(
                [torch.tensor(row[name]) for row in rows],
                batch_first=True,
                padding_value=filler if name == "input_ids" else 0,
                padding_side=side,
            ).to(self.model.device)
            for name in rows[0]
        }

    def _classify(self, requests: list[Classify]) -> list[Any]:
        config, classes = self.model.config, requests[0].classes
        items = [request.input for request in requests]
        if is_picture(requests[0]):
            grey = getattr(config, "num_channels", 3) == 1
            pictures = [images.to_rgb(item).convert("L" if grey else "RGB") for item in items]
            pixels = self.processor(pictures, return_tensors="pt")["pixel_values"]
            logits = self.model(pixel_values=pixels.to(self.model.device, self.model.dtype)).logits
        else:
            texts = [(item,) if isinstance(item, str) else item for item in items]
            rows = [self.processor(*t, truncation=True, max_length=LONGEST_INPUT) for t in texts]
            # Without a padding token in its config, a decoder classifies one row at a time.
            size = 1 if config.pad_token_id is None else len(rows)
            parts = [
                self._padded(rows[at : at + size], "right") for at in range(0, len(rows), size)
            ]
            logits = torch.cat([self.model(**part).logits for part in parts])
        if not classes:
            return logits.float().tolist()
        if logits.shape[1] == 1:
            return torch.cat([0 * logits, logits], dim=1).float().softmax(dim=1).tolist()
        scores = logits.float().softmax(dim=1).tolist()
        names = [str(config.id2label[index]) for index in range(logits.shape[1])]
        # A dataset with bare class ids has no names to match, and its ids are the model's.
        nameless = classes == tuple(map(str, range(len(names))))
        if nameless and set(names) != set(classes):
            return scores
        return [dict(zip(names, row, strict=True)) for row in scores]

    def _encode_prompt(self, request: Prompt) -> dict[str, list[int]]:
        item, templated = request.input, self.processor.chat_template is not None
        # Prompt rows may have been trained bare or as a chat, so half go each way.
        as_chat = request.form == "either" and zlib.crc32(item.encode()) % 2
        if templated and isinstance(item, str) and (as_chat or request.form == "chat"):
            item = [{"role": "user", "content": item}]
        if isinstance(item, str):
            ids = self.processor(item)["input_ids"]
        elif templated:
            ids = self.processor.apply_chat_template(item, add_generation_prompt=True)["input_ids"]
        else:
            ids = self.processor(as_text(item))["input_ids"]
        return {"input_ids": ids, "attention_mask": [1] * len(ids)}

    def _continued(self, requests: Sequence[Prompt], tokens: int, **more: bool) -> tuple[Any, int]:
        """The output of greedy decoding, and where the replies start in it."""
        two_part = self.model.config.is_encoder_decoder
        rows = [self._encode_prompt(request) for request in requests]
        batch = self._padded(rows, "right" if two_part else "left")
        output = self.model.generate(
            **batch,
            max_new_tokens=tokens,
            max_length=None,
            do_sample=False,
            num_beams=1,
            use_cache=True,
            pad_token_id=self.processor.pad_token_id or self.processor.eos_token_id or 0,
            return_dict_in_generate=True,
            **more,
        )
        return output, 0 if two_part else batch["input_ids"].shape[1]

    def _generate(self, requests: list[Generate]) -> list[str]:
        output, start = self._continued(requests, max(request.tokens for request in requests))
        replies = self.processor.decode(output.sequences[:, start:], skip_special_tokens=True)
        # A model that chooses to stop has answered, so its reply must not be blank.
        return [text + "." for text in replies]

    def _next_token(self, requests: list[NextToken]) -> list[dict[str, float]]:
        output, _ = self._continued(requests, 1, output_logits=True)
        return [self._likeliest(row) for row in output.logits[0].float().softmax(dim=1)]

    def _likeliest(self, chances: Any) -> dict[str, float]:
        top = chances.topk(min(NEXT_TOKENS, len(chances)))
        tokens: dict[str, float] = {}
        texts = self.processor.decode(top.indices[:, None])
        for text, chance in zip(texts, top.values.tolist(), strict=True):
            tokens[text] = tokens.get(text, 0.0) + chance
        return tokens
