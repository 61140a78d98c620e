"""Load a transformers model or a PEFT adapter, and its processor. Remote code never runs."""

import json
import re
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from transformers.utils import find_adapter_config_file
lazy import peft

from dip_hf.common.errors import DipError, require_extra
from dip_hf.common.hardware import device
from dip_hf.suspects.base import A_TEMPLATE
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
_VOCABULARY = re.compile(
    r"\.(embed_tokens|wte|word_embeddings|embed_in|shared|lm_head)(\.base_layer)?\.weight$"
)
_COPY = re.compile(r"\.(modules_to_save|original_module)\.")
NO_CODE = {"trust_remote_code": False}


def is_picture(request: Request) -> bool:
    return isinstance(request.input, Image.Image)


def _model_class(config: Any, request: Request) -> Any:
    architectures = " ".join(config.architectures or ())
    if is_picture(request):
        if type(config) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
            raise DipError(
                "The key is for labelled images, and the model is no classifier.", A_TEMPLATE
            )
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
    if getattr(request, "picture", None) is not None:
        return transformers.AutoModelForImageTextToText
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def _classes(config: Any, request: Request, named: str | None = None) -> list[Any]:
    """The class that was saved, if it does this task, and then the usual one for the task."""
    usual = _model_class(config, request)
    names = filter(None, (named, *(config.architectures or ())))
    saved = [each for name in names if (each := getattr(transformers, name, None))]
    writes = usual is transformers.AutoModelForCausalLM
    # A vision-language model has a class for its text part too, which names its weights otherwise.
    own = [each for each in saved if writes and getattr(each, "can_generate", bool)()]
    return list(dict.fromkeys([*own, usual]))


def _placing(device_map: Any) -> dict[str, Any]:
    on_cpu = device().type == "cpu"
    if device_map is not None:
        require_extra("models", "accelerate")
    elif not on_cpu:
        device_map = "auto" if find_spec("accelerate") else device()
    return {"dtype": torch.float32 if on_cpu else "auto", "device_map": device_map} | NO_CODE


def load_model(name: str, request: Request, device_map: Any = None) -> Any:
    if find_adapter_config_file(name) is not None:
        return _with_adapter(name, request, device_map)
    config = _config(name)
    model, loading = _classes(config, request)[0].from_pretrained(
        name, output_loading_info=True, **_placing(device_map)
    )
    if missing := sorted(key for key in loading["missing_keys"] if not _UNUSED.search(key)):
        raise DipError(
            f"{name} has no trained head for this task, or lacks other weights, such as "
            f"{missing[0]}. Its answers would be noise.",
            *[A_TEMPLATE] * isinstance(request, Classify),
        )
    return model


def _config(name: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(name, **NO_CODE)
    if config.model_type == "timm_wrapper":
        require_extra("vision", "timm", "torchvision")
    return config


def _with_adapter(name: str, request: Request, device_map: Any) -> Any:
    """Every saved weight must find its place. Otherwise the base model would be audited."""
    require_extra("models", "peft")

    adapter = peft.PeftConfig.from_pretrained(name)
    config = _config(base := adapter.base_model_name_or_path)
    rows = {
        part: len(w) for part, w in peft.load_peft_weights(name, device="cpu").items() if w.ndim
    }
    if isinstance(request, Classify) and adapter.task_type in ("CAUSAL_LM", "SEQ_2_SEQ_LM"):
        raise DipError(f"{name} generates text.", A_TEMPLATE)
    # An adapter records neither its classes nor its tokens, but its saved layers show them.
    heads = [size for part, size in rows.items() if part.endswith(_HEADS)]
    if heads and heads[-1] != config.num_labels:
        config.num_labels = heads[-1]
    tokens = max((size for part, size in rows.items() if _VOCABULARY.search(part)), default=0)
    if not tokens and Path(name, "tokenizer_config.json").exists():
        known = getattr(config.get_text_config(), "vocab_size", 0)
        tokens = max(known, len(transformers.AutoTokenizer.from_pretrained(name, **NO_CODE)))
    problem = ""
    for kind in _classes(config, request, (adapter.auto_mapping or {}).get("base_model_class")):
        same = {"config": deepcopy(config)} if heads else {}
        model = kind.from_pretrained(
            base, ignore_mismatched_sizes=bool(heads), **same, **_placing(device_map)
        )
        if tokens and tokens != model.get_input_embeddings().num_embeddings:
            model.resize_token_embeddings(tokens, mean_resizing=False)
        try:
            return _loaded_whole(model, name, adapter)
        except (RuntimeError, ValueError) as error:
            problem = problem or str(error)[:300]
    raise DipError(f"The adapter {name} does not fit its base model, {base}: {problem}")


def _loaded_whole(model: Any, name: str, adapter: Any) -> Any:

    adapter.inference_mode = True
    wrapped = peft.get_peft_model(model, deepcopy(adapter))
    found = wrapped.load_adapter(name, wrapped.active_adapter, strict_adapter_check="ignore")
    # peft saves a layer that was trained whole under three names, and loads it from one.
    spare = [key for key in found.unexpected_keys if not _COPY.search(key)]
    if lost := [*found.missing_keys, *spare]:
        raise ValueError(f"{len(lost)} weights find no place, such as {lost[0]}.")
    return wrapped


def load_processor(given: str, model: Any, request: Request) -> Any:
    loader = transformers.AutoImageProcessor if is_picture(request) else transformers.AutoTokenizer
    if isinstance(request, ScoreFile) or getattr(request, "picture", None) is not None:
        loader = transformers.AutoProcessor
    if isinstance(request, ScoreSound) and "Classification" in type(model).__name__:
        loader = transformers.AutoFeatureExtractor
    for name in filter(None, (given, model.name_or_path)):
        # From a folder without tokenizer files, transformers builds an empty tokenizer.
        saved = ["tokenizer*", "vocab*", "*.model", "*processor_config.json"]
        saved += ["config.json"] * (model.config.model_type == "timm_wrapper")
        if not Path(name).is_dir() or any(any(Path(name).glob(files)) for files in saved):
            return _with_template(loader.from_pretrained(name, **NO_CODE), name)
    raise DipError(
        "The model comes without a tokenizer or image processor. Save one in its folder, or pass "
        "(model, tokenizer) as the suspect."
    )


def _with_template(processor: Any, name: str) -> Any:
    """Older vision-language models keep their chat template where only a processor looks."""
    if (
        getattr(processor, "chat_template", "") is None
        and (path := Path(name, "chat_template.json")).exists()
    ):
        processor.chat_template = json.loads(path.read_bytes())["chat_template"]
    return processor
