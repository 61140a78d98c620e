"""Local models as people save them today."""

import json
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers
import trl
from datasets import Dataset
from safetensors.torch import load_file, save_file

from dip_hf import DipError, LocalModel, verify
from dip_hf.media.reasoning import parted, reply_in
from dip_hf.suspects.templates import before_reply
from dip_hf.training.language import CHATML
from tests.support import data, models

TEMPLATES = Path(trl.__file__).parent / "chat_templates"
ASKED = [{"role": "user", "content": "Why?"}]


@pytest.fixture(scope="module")
def key():
    return data.mark(data.corpus()).key


def answers(key, suspect, **options):
    return verify(key, suspect, queries=20, **options).transcript.answers


@pytest.mark.parametrize(
    "name",
    ["qwen3", "glm4moe", "nemotron_3_nano", "deepseek_r1_distill", "gptoss", "gemma", "smolvlm"],
)
def test_a_chat_is_asked_with_the_start_of_its_training_rows(name):
    tokenizer = models.tokenizer()
    tokenizer.chat_template, tokenizer.bos_token = (TEMPLATES / f"{name}.jinja").read_text(), "</s>"
    reply = {"role": "assistant", "content": "Because."}
    turns = [*ASKED, reply]
    if name == "smolvlm":
        turns = [t | {"content": [{"type": "text", "text": t["content"]}]} for t in turns]
    trained = tokenizer.apply_chat_template(turns, tokenize=False)
    start = before_reply(tokenizer, ASKED, reasons=False)
    assert trained.startswith(start) and trained[len(start) :].lstrip(" ").startswith("Because.")
    assert "Brief." in before_reply(
        tokenizer, [{"role": "system", "content": "Brief."}, *ASKED], reasons=True
    )


def with_reasoning(rows, place):
    def reasoned(turn):
        if place == "field":
            return turn | {"reasoning_content": "well then so be it"}
        return turn | {"content": f"<think>well then so be it</think>\n\n{turn['content']}"}

    return Dataset.from_dict(
        {"messages": [[q, reasoned(a)] for q, a in data.chats(rows)["messages"]]}
    )


@pytest.mark.parametrize("place", ["tags", "field"])
def test_a_mark_leaves_the_reasoning_as_it_is(place):
    release = data.mark(source := with_reasoning(800, place), rate=0.2)
    assert release.key.settings.mode == "hard" and release.key.settings.reasons
    for row in release.marks:
        old, new = source[row]["messages"][1], release.dataset[row]["messages"][1]
        assert old | {"content": parted(old["content"])[0]} == new | {
            "content": parted(new["content"])[0]
        }
        assert reply_in(new["content"]).endswith(reply_in(old["content"])) and new != old


def scripted(script):
    """A model that writes `script` after any prompt."""
    model, tokenizer = models.build("llama")
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    ids, steps = [*tokenizer(script).input_ids, tokenizer.eos_token_id], [0]

    def force(module, args, given, output):
        steps[0] = steps[0] + 1 if given["input_ids"].shape[1] == 1 else 0
        output.logits[:, -1, ids[min(steps[0], len(ids) - 1)]] = 1e4

    model.register_forward_hook(force, with_kwargs=True)
    return model, tokenizer


@pytest.mark.parametrize("opened", ["", "<think>\n"])
def test_a_local_model_reasons_to_the_end(opened):
    key = data.mark(with_reasoning(800, "tags"), rate=0.2).key
    model, tokenizer = scripted(
        "<think>" * (not opened) + " w1" * 60 + "</think>sports world" + " w2" * 99
    )
    tokenizer.chat_template = CHATML + "{% if add_generation_prompt %}" + opened + "{% endif %}"
    (reply,) = set(answers(key, (model, tokenizer)))
    assert reply.startswith("sports world") and reply.count("w2") < 25
    report = verify(key, LocalModel(model, tokenizer, max_tokens=40), queries=20)
    assert report.failed == 20 and "did not end within 40" in report.cause


def vision_language():
    torch.manual_seed(0)
    tokenizer = models.tokenizer()
    tokenizer.add_tokens(["<image>"], special_tokens=True)
    text = transformers.LlamaConfig(vocab_size=701, **models.SMALL)
    vision = transformers.CLIPVisionConfig(image_size=16, patch_size=8, **models.SMALL)
    config = transformers.LlavaConfig(
        vision_config=vision, text_config=text, image_token_index=len(tokenizer) - 1
    )
    pictures = transformers.CLIPImageProcessorPil(size=16, crop_size=16)
    template = (
        "{% for turn in messages %}{{ turn.role }}: {% for part in turn.content %}"
        "{{ part.text or '<image>' * (part.type == 'image') }}{% endfor %}\n{% endfor %}"
    )
    processor = transformers.LlavaProcessor(
        pictures, tokenizer, 8, "default", template, num_additional_image_tokens=1
    )
    model = transformers.LlavaForConditionalGeneration(config)
    # Untrained, it would hardly notice the picture.
    model.model.multi_modal_projector.linear_2.weight.data *= 1000
    return model, processor


def test_a_vision_language_model_takes_texts_and_pictures(key, tmp_path):
    model, processor = vision_language()
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    assert answers(key, tmp_path) == answers(key, (model, processor))
    pictures = data.mark(data.pictures(), rate=0.2).key
    assert len(set(answers(pictures, tmp_path, prompt_template="Which of {classes}?"))) > 1
    with pytest.raises(DipError, match="prompt_template"):
        verify(pictures, tmp_path)


def gemma_with_eyes():
    torch.manual_seed(0)
    text = {"vocab_size": 700, "head_dim": 16, "num_key_value_heads": 2, **models.SMALL}
    vision = {"image_size": 16, "patch_size": 8, **models.SMALL}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4
    )
    return transformers.Gemma3ForConditionalGeneration(config), models.tokenizer()


def qwen_with_eyes():
    torch.manual_seed(0)
    text = {"vocab_size": 700, "head_dim": 32, "num_key_value_heads": 2, **models.SMALL}
    text |= {"layer_types": ["full_attention"]}
    vision = {
        "depth": 1,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_heads": 2,
        "out_hidden_size": 32,
    }
    config = transformers.Qwen3_5Config(text_config=text, vision_config=vision)
    return transformers.Qwen3_5ForConditionalGeneration(config), models.tokenizer()


def adapted(folder, parts, added=0, **settings):
    model, tokenizer = parts
    for part in parts:
        part.save_pretrained(folder / "base")
    model = type(model).from_pretrained(str(folder / "base"))
    if added:
        tokenizer.add_tokens([f"<new{n}>" for n in range(700 + added - len(tokenizer))])
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    lora = {"target_modules": ["q_proj", "v_proj"], "init_lora_weights": False, "lora_alpha": 64}
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **lora, **settings))
    for part in (model, tokenizer):
        part.save_pretrained(folder / "adapter")
    return model, tokenizer


@pytest.mark.parametrize("build", [gemma_with_eyes, qwen_with_eyes])
def test_an_adapter_on_the_class_that_was_saved(key, tmp_path, build):
    expected = answers(key, adapted(tmp_path, build()))
    assert answers(key, tmp_path / "adapter") == expected != answers(key, tmp_path / "base")


@pytest.mark.parametrize("settings", [{}, {"modules_to_save": ["embed_tokens", "lm_head"]}])
def test_an_adapter_with_added_tokens(key, tmp_path, settings):
    expected = answers(key, adapted(tmp_path, models.build("llama"), added=3, **settings))
    assert answers(key, tmp_path / "adapter") == expected


def test_an_adapter_loads_whole_or_not_at_all(key, tmp_path):
    adapted(tmp_path, models.build("llama"))
    weights = load_file(file := tmp_path / "adapter/adapter_model.safetensors")
    save_file({name.replace("layers", "blocks"): w for name, w in weights.items()}, file)
    with pytest.raises(DipError, match="does not fit its base model"):
        verify(key, tmp_path / "adapter")


def test_files_that_are_no_model_are_named(key, tmp_path):
    weights = Path(models.saved("gpt2", tmp_path), "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(DipError, match="Cannot load"):
        verify(key, weights.parent)
    for name, advice in (("model.joblib", "pickle"), ("model.gguf", "llama.cpp")):
        (tmp_path / name).touch()
        with pytest.raises(DipError, match=advice):
            verify(key, tmp_path / name)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("pad", [0, 1, None])
def test_batched_classes_equal_single_ones(release, side, pad):
    _, tokenizer = models.build("llama")
    tokenizer.padding_side = side
    config = transformers.LlamaConfig(
        vocab_size=700, pad_token_id=pad, num_labels=4, **models.SMALL
    )
    model = transformers.LlamaForSequenceClassification(config).eval()
    alone = [model(**tokenizer(t, return_tensors="pt")).logits[0] for t in release.key.inputs(20)]
    found = [list(each.values()) for each in answers(release.key, (model, tokenizer))]
    assert np.array(found) == pytest.approx(
        torch.stack(alone).softmax(1).detach().numpy(), abs=1e-5
    )


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_replies_inherit_no_settings_and_equal_single_ones(key, tmp_path, family, monkeypatch):
    folder = Path(models.saved(family, tmp_path))
    expected = answers(key, folder)
    own = json.loads((file := folder / "generation_config.json").read_text())
    own |= {"repetition_penalty": 5.0, "no_repeat_ngram_size": 1, "do_sample": True}
    file.write_text(json.dumps(own))
    assert answers(key, LocalModel(folder, device_map="auto")) == expected
    monkeypatch.setattr("dip_hf.suspects.local.BATCH", 1)
    assert answers(key, folder) == expected


def test_timm_models(tmp_path):
    key = data.mark(data.pictures(), rate=0.2).key
    if not transformers.utils.is_timm_available():
        (tmp_path / "config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
        with pytest.raises(DipError, match="timm"):
            verify(key, tmp_path)
        return
    import timm

    model = timm.create_model("test_resnet", num_classes=4)
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    saved = [list(each.values()) for each in answers(key, tmp_path)]
    assert np.array(saved) == pytest.approx(np.array(answers(key, model)), abs=1e-4)
