"""A transformers model, pipeline or PEFT adapter on this machine. Remote code never runs."""

import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import find_adapter_config_file

from dip_hf import images
from dip_hf.errors import DipError, require_extra
from dip_hf.hardware import device
from dip_hf.suspects.base import Question, Suspect, plain_answer
from dip_hf.tasks.base import Answer

BATCH = 25
NEXT_TOKENS = 200
LONGEST_INPUT = 512
_HEADS = (".classifier.weight", ".score.weight", ".out_proj.weight")
NO_CODE = {"trust_remote_code": False}


def _is_picture(question: Question) -> bool:
    return question.layout == "image"


def _model_class(config: Any, question: Question) -> Any:
    architectures = " ".join(config.architectures or ())
    if _is_picture(question):
        return transformers.AutoModelForImageClassification
    if question.task != "generation" or "Classification" in architectures:
        return transformers.AutoModelForSequenceClassification
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def _load_model(name: str, question: Question) -> Any:
    dtype = torch.float32 if device().type == "cpu" else "auto"
    if find_adapter_config_file(name) is None:
        config = transformers.AutoConfig.from_pretrained(name, **NO_CODE)
        model, loading = _model_class(config, question).from_pretrained(
            name, dtype=dtype, output_loading_info=True, **NO_CODE
        )
        if loading["missing_keys"]:
            raise DipError(
                f"{name} has no trained {question.task} head, so its answers would be noise. "
                "To audit a generative model with a classification key, give a prompt template."
            )
        return model
    require_extra("train", "peft")
    import peft

    adapter = peft.PeftConfig.from_pretrained(name)
    config = transformers.AutoConfig.from_pretrained(adapter.base_model_name_or_path, **NO_CODE)
    if question.task != "generation":
        heads = peft.load_peft_weights(name, device="cpu")
        # An adapter does not record its number of classes, but its saved head shows it.
        sizes = [len(weights) for part, weights in heads.items() if part.endswith(_HEADS)]
        if adapter.task_type in ("CAUSAL_LM", "SEQ_2_SEQ_LM"):
            raise DipError(f"{name} generates text. Give a prompt template to audit it.")
        if sizes and sizes[-1] != config.num_labels:
            config.num_labels = sizes[-1]
    base = _model_class(config, question).from_pretrained(
        adapter.base_model_name_or_path,
        config=config,
        dtype=dtype,
        ignore_mismatched_sizes=True,
        **NO_CODE,
    )
    return peft.PeftModel.from_pretrained(base, name)


def _load_processor(names: list[str], question: Question) -> Any:
    kind = transformers.AutoImageProcessor if _is_picture(question) else transformers.AutoTokenizer
    for name in filter(None, names):
        # From a folder without tokenizer files, transformers builds an empty tokenizer.
        saved = ("tokenizer*", "vocab*", "*.model", "*processor_config.json")
        if not Path(name).is_dir() or any(any(Path(name).glob(files)) for files in saved):
            return kind.from_pretrained(name, **NO_CODE)
    raise DipError(
        "The model comes without a tokenizer or image processor. Save one in its folder, or pass "
        "(model, tokenizer) as the suspect."
    )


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

    def load(self, question: Question) -> None:
        name = self.model if isinstance(self.model, str) else ""
        is_path = name.startswith((".", "/", "~")) or name.count("/") > 1
        if is_path and not Path(name).is_dir():
            raise DipError(f"There is no folder {name}.")
        try:
            if name:
                self.model = _load_model(name, question).to(device())
            if self.processor is None:
                self.processor = _load_processor([name, self.model.name_or_path], question)
        except DipError:
            raise
        except (OSError, ValueError) as error:
            raise DipError(f"Cannot load {self.description}: {str(error).strip()[:400]}") from error
        if self.model.can_generate() != (question.task == "generation"):
            raise DipError(
                f"The key is for {question.task}, and {self.description} is not. To audit a "
                "generative model with a classification key, give a prompt template."
            )

    def ask(self, inputs: Mapping[int, Any], question: Question) -> Iterator[tuple[int, Answer]]:
        self.load(question)
        answer = self._generate if question.task == "generation" else self._classify
        # Inputs of like length need little padding.
        numbers = sorted(inputs, key=lambda n: 0 if _is_picture(question) else len(str(inputs[n])))
        was_training = self.model.training
        self.model.eval()
        try:
            for start in range(0, len(numbers), BATCH):
                batch = numbers[start : start + BATCH]
                with torch.inference_mode():
                    answers = answer([inputs[number] for number in batch], question)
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

    def _classify(self, items: list[Any], question: Question) -> list[Any]:
        config = self.model.config
        if _is_picture(question):
            grey = getattr(config, "num_channels", 3) == 1
            pictures = [images.to_rgb(item).convert("L" if grey else "RGB") for item in items]
            pixels = self.processor(pictures, return_tensors="pt")["pixel_values"]
            logits = self.model(pixel_values=pixels.to(self.model.device, self.model.dtype)).logits
        else:
            texts = [item if question.layout == "pair" else (item,) for item in items]
            rows = [self.processor(*t, truncation=True, max_length=LONGEST_INPUT) for t in texts]
            # Without a padding token in its config, a decoder classifies one row at a time.
            size = 1 if config.pad_token_id is None else len(rows)
            parts = [
                self._padded(rows[at : at + size], "right") for at in range(0, len(rows), size)
            ]
            logits = torch.cat([self.model(**part).logits for part in parts])
        if question.task == "regression":
            return logits.float().tolist()
        if logits.shape[1] == 1:
            return torch.cat([0 * logits, logits], dim=1).float().softmax(dim=1).tolist()
        scores = logits.float().softmax(dim=1).tolist()
        names = [str(config.id2label[index]) for index in range(logits.shape[1])]
        # A dataset with bare class ids has no names to match, and its ids are the model's.
        nameless = question.classes == tuple(map(str, range(len(names))))
        if nameless and set(names) != set(question.classes):
            return scores
        return [dict(zip(names, row, strict=True)) for row in scores]

    def _encode_prompt(self, item: Any, question: Question) -> dict[str, list[int]]:
        templated = self.processor.chat_template is not None
        # Prompt rows may have been trained bare or as a chat, so half go each way.
        as_chat = question.layout == "completion" and zlib.crc32(item.encode()) % 2
        if templated and (as_chat or question.layout == "prompt"):
            item = [{"role": "user", "content": item}]
        if isinstance(item, str):
            ids = self.processor(item)["input_ids"]
        elif templated:
            ids = self.processor.apply_chat_template(item, add_generation_prompt=True)["input_ids"]
        else:
            ids = self.processor(item[-1]["content"] + "\n")["input_ids"]
        return {"input_ids": ids, "attention_mask": [1] * len(ids)}

    def _generate(self, items: list[Any], question: Question) -> list[Any]:
        two_part = self.model.config.is_encoder_decoder
        rows = [self._encode_prompt(item, question) for item in items]
        batch = self._padded(rows, "right" if two_part else "left")
        output = self.model.generate(
            **batch,
            max_new_tokens=1 if question.wants_next_token else question.reply_tokens,
            max_length=None,
            do_sample=False,
            num_beams=1,
            use_cache=True,
            pad_token_id=self.processor.pad_token_id or self.processor.eos_token_id or 0,
            output_logits=question.wants_next_token,
            return_dict_in_generate=True,
        )
        if question.wants_next_token:
            return [self._next_tokens(row) for row in output.logits[0].float().softmax(dim=1)]
        replies = output.sequences[:, 0 if two_part else batch["input_ids"].shape[1] :]
        # A model that chooses to stop has answered, so its reply must not be blank.
        return [text + "." for text in self.processor.decode(replies, skip_special_tokens=True)]

    def _next_tokens(self, chances: Any) -> dict[str, float]:
        top = chances.topk(min(NEXT_TOKENS, len(chances)))
        tokens: dict[str, float] = {}
        texts = self.processor.decode(top.indices[:, None])
        for text, chance in zip(texts, top.values.tolist(), strict=True):
            tokens[text] = tokens.get(text, 0.0) + chance
        return tokens
