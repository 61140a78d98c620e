"""Greedy replies and next tokens of a local language model."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any

import torch
from transformers import GenerationConfig

from dip_hf.media import images
from dip_hf.media.reasoning import open_tag, reply_in, shows_reasoning
from dip_hf.suspects.batches import padded
from dip_hf.suspects.templates import before_reply
from dip_hf.tasks.requests import Generate, NextToken, Prompt, as_text, as_turns, goes_as_chat

NEXT_TOKENS = 200
_TOKEN_IDS = ("bos_token_id", "decoder_start_token_id", "forced_bos_token_id")

Batch = tuple[list[int], dict[str, Any]]


@dataclass
class Writer:
    model: Any
    processor: Any
    most_tokens: int

    @property
    def tokenizer(self) -> Any:
        return getattr(self.processor, "tokenizer", self.processor)

    @cached_property
    def ends(self) -> list[int]:
        own = self.model.generation_config.eos_token_id
        ids = [*(own if isinstance(own, list) else [own]), self.tokenizer.eos_token_id]
        return [each for each in ids if each is not None]

    @cached_property
    def _special(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        return re.compile("|".join(re.escape(t.content) for t in added if t.special) or "$^")

    def _prompt(self, request: Prompt) -> tuple[str, bool]:
        """Its text, and whether a template wrote that."""
        is_chat = goes_as_chat(request) or not isinstance(request.input, str)
        if not (is_chat and self.processor.chat_template):
            token = getattr(self.processor, "image_token", "") if request.picture else ""
            return f"{token}{as_text(request.input)}", False
        *earlier, last = as_turns(request.input)
        if request.picture is not None:
            last = last | {
                "content": [{"type": "image"}, {"type": "text", "text": last["content"]}]
            }
        reasons = request.reasons and isinstance(request, Generate)
        return before_reply(self.processor, [*earlier, last], reasons=reasons), True

    def _batches(
        self, requests: Sequence[Prompt], prompts: list[tuple[str, bool]]
    ) -> Iterator[Batch]:
        model = self.model
        if requests[0].picture is not None:
            for place, (request, (text, _)) in enumerate(zip(requests, prompts, strict=True)):
                has_start = text.startswith(self.tokenizer.bos_token or "\0")
                given = {"images": images.to_rgb(request.picture), "text": text}
                batch = self.processor(
                    **given, add_special_tokens=not has_start, return_tensors="pt"
                )
                yield [place], dict(batch.to(model.device, model.dtype))
            return
        encoded = (
            self.tokenizer(text, add_special_tokens=not own).input_ids for text, own in prompts
        )
        rows = [{"input_ids": ids, "attention_mask": [1] * len(ids)} for ids in encoded]
        two_part = model.config.is_encoder_decoder
        # A model that takes no positions would count the padding, or carry it in its state.
        forward = getattr(model, "get_base_model", lambda: model)().forward
        can_pad = two_part or "position_ids" in signature(forward).parameters
        filler = self._filler if can_pad else None
        yield from padded(rows, filler, "right" if two_part else "left", model.device)

    @property
    def _filler(self) -> int:
        return next(n for n in (self.tokenizer.pad_token_id, *self.ends, 0) if n is not None)

    @contextmanager
    def _greedy(self) -> Iterator[None]:
        """Settings that are left open would be taken from the model's own, penalties and all."""
        owner = getattr(self.model, "get_base_model", lambda: self.model)()
        own = owner.generation_config
        kept = {name: getattr(own, name, None) for name in _TOKEN_IDS}
        ends = {"eos_token_id": self.ends or None, "pad_token_id": self._filler}
        owner.generation_config = GenerationConfig(**kept, **ends, do_sample=False, use_cache=True)
        try:
            yield
        finally:
            owner.generation_config = own

    def _text(self, ids: list[int]) -> tuple[str, bool]:
        """With its special tokens, which can be tags; and whether the model has stopped."""
        end = next((at for at, each in enumerate(ids) if each in self.ends), None)
        return self.tokenizer.decode(ids[:end]), end is not None

    def replies(self, requests: Sequence[Generate]) -> list[str | None]:
        prompts, replies = list(map(self._prompt, requests)), dict[int, str | None]()
        for places, batch in self._batches(requests, prompts):
            tags = [open_tag(prompts[place][0]) for place in places]
            lengths = [requests[place].tokens for place in places]
            for place, tag, ids in zip(
                places, tags, self._written(batch, tags, lengths), strict=True
            ):
                text, stopped = self._text(ids)
                # A model that ends without closing the template's tag has not taken it for one.
                reply = reply_in(text if stopped else tag + text)
                # One that chooses to stop has answered, so its reply must not be blank.
                replies[place] = None if reply is None else self._special.sub(" ", reply) + "."
        return [replies[place] for place in range(len(requests))]

    def _written(
        self, batch: dict[str, Any], tags: list[str], lengths: list[int]
    ) -> list[list[int]]:
        """Each row's new tokens: as many as its length, after any reasoning."""
        start = 1 if self.model.config.is_encoder_decoder else batch["input_ids"].shape[1]
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        room = min(self.most_tokens, context - start) if context else self.most_tokens
        stops: dict[int, int] = {}

        def is_done(ids: Any, scores: Any, **_: object) -> Any:
            written = ids.shape[1] - start
            for row, (tag, length) in enumerate(zip(tags, lengths, strict=True)):
                if row not in stops and written % length == 0:
                    text = tag + self._text(ids[row, start:].tolist())[0]
                    if reply_in(text) is not None:
                        stops[row] = written + length * shows_reasoning(text)
            done = [row in stops and stops[row] <= written for row in range(len(tags))]
            return torch.tensor(done, device=ids.device)

        with self._greedy():
            output = self.model.generate(
                **batch, max_new_tokens=max(room, *lengths), stopping_criteria=[is_done]
            )
        return [ids[: stops.get(row)] for row, ids in enumerate(output[:, start:].tolist())]

    def next_tokens(self, requests: Sequence[NextToken]) -> list[dict[str, float]]:
        found: dict[int, dict[str, float]] = {}
        for places, batch in self._batches(requests, list(map(self._prompt, requests))):
            with self._greedy():
                output = self.model.generate(
                    **batch, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
                )
            chances = output.logits[0].float().softmax(dim=1)
            found |= zip(places, map(self._likeliest, chances), strict=True)
        return [found[place] for place in range(len(requests))]

    def _likeliest(self, chances: Any) -> dict[str, float]:
        top = chances.topk(min(NEXT_TOKENS, len(chances)))
        tokens: dict[str, float] = {}
        texts = self.tokenizer.decode(top.indices[:, None])
        for text, chance in zip(texts, top.values.tolist(), strict=True):
            tokens[text] = tokens.get(text, 0.0) + chance
        return tokens
