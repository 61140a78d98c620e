"""Load a transformers model or a PEFT adapter, and its processor. Remote code never runs."""

import re
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from transformers.utils import find_adapter_config_file

from dip_hf.common.errors import DipError, require_extra
from dip_hf.common.hardware import device
from dip_hf.tasks.requests import (
    Classify,
    Request,
    ScoreBoxes,
    ScoreCaption,
    ScoreFile,
    ScoreLabels,
    ScoreMatch,
    ScoreSound,
    ScoreSpan,
    ScoreTags,
)

_HEADS = (".classifier.weight", ".score.weight", ".out_proj.weight")
# Many checkpoints leave these out, and no answer depends on them.
_UNUSED = re.compile(r"^(encoder\.)?pooler\.|masked_spec_embed$")
NO_CODE = {"trust_remote_code": False}


def is_picture(request: Request) -> bool:
    return isinstance(request.input, Image.Image)


def _model_class(config: Any, request: Request) -> Any:
    architectures = " ".join(config.architectures or ())
    if is_picture(request):
        return transformers.AutoModelForImageClassification
    if isinstance(request, ScoreCaption):
        return transformers.AutoModelForImageTextToText
    if isinstance(request, ScoreBoxes):
        return transformers.AutoModelForObjectDetection
    if isinstance(request, ScoreSound):
        if "Classification" in architectures:
            return transformers.AutoModelForAudioClassification
        spells = "CTC" in architectures
        return transformers.AutoModelForCTC if spells else transformers.AutoModelForSpeechSeq2Seq
    if isinstance(request, ScoreTags):
        return transformers.AutoModelForTokenClassification
    if isinstance(request, ScoreSpan):
        return transformers.AutoModelForQuestionAnswering
    if isinstance(request, ScoreMatch) and "Classification" not in architectures:
        return transformers.AutoModel
    if isinstance(request, Classify | ScoreLabels) or "Classification" in architectures:
        return transformers.AutoModelForSequenceClassification
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def load_model(name: str, request: Request) -> Any:
    dtype = torch.float32 if device().type == "cpu" else "auto"
    if find_adapter_config_file(name) is None:
        config = transformers.AutoConfig.from_pretrained(name, **NO_CODE)
        model, loading = _model_class(config, request).from_pretrained(
            name, dtype=dtype, output_loading_info=True, **NO_CODE
        )
        if not all(map(_UNUSED.search, loading["missing_keys"])):
            raise DipError(
                f"{name} has no trained head for this task, so its answers would be noise. "
                "To audit a generative model with a classification key, give a prompt template."
            )
        return model
    require_extra("train", "peft")
    import peft

    adapter = peft.PeftConfig.from_pretrained(name)
    config = transformers.AutoConfig.from_pretrained(adapter.base_model_name_or_path, **NO_CODE)
    if isinstance(request, Classify):
        heads = peft.load_peft_weights(name, device="cpu")
        # An adapter does not record its number of classes, but its saved head shows it.
        sizes = [len(weights) for part, weights in heads.items() if part.endswith(_HEADS)]
        if adapter.task_type in ("CAUSAL_LM", "SEQ_2_SEQ_LM"):
            raise DipError(f"{name} generates text. Give a prompt template to audit it.")
        if sizes and sizes[-1] != config.num_labels:
            config.num_labels = sizes[-1]
    base = _model_class(config, request).from_pretrained(
        adapter.base_model_name_or_path,
        config=config,
        dtype=dtype,
        ignore_mismatched_sizes=True,
        **NO_CODE,
    )
    return peft.PeftModel.from_pretrained(base, name)


def load_processor(given: str, model: Any, request: Request) -> Any:
    loader = transformers.AutoImageProcessor if is_picture(request) else transformers.AutoTokenizer
    if isinstance(request, ScoreFile):
        loader = transformers.AutoProcessor
    if isinstance(request, ScoreSound) and "Classification" in type(model).__name__:
        loader = transformers.AutoFeatureExtractor
    for name in filter(None, (given, model.name_or_path)):
        # From a folder without tokenizer files, transformers builds an empty tokenizer.
        saved = ("tokenizer*", "vocab*", "*.model", "*processor_config.json")
        if not Path(name).is_dir() or any(any(Path(name).glob(files)) for files in saved):
            return loader.from_pretrained(name, **NO_CODE)
    raise DipError(
        "The model comes without a tokenizer or image processor. Save one in its folder, or pass "
        "(model, tokenizer) as the suspect."
    )
