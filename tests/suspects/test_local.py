import json
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers

from dip_hf import DipError, verify
from tests.support import data, models


def answers(key, suspect):
    return verify(key, suspect, queries=30).transcript.answers


def scores(key, suspect):
    return np.array([list(answer.values()) for answer in answers(key, suspect)])


@pytest.mark.parametrize(("kind", "task"), [("bert", "text"), ("vit", "image")])
def test_a_folder_a_model_and_a_pipeline_answer_as_the_pipeline_does(tmp_path, kind, task):
    key = data.mark(data.texts() if task == "text" else data.pictures()).key
    folder = models.saved(kind, tmp_path)
    pipeline = transformers.pipeline(f"{task}-classification", folder)
    outputs = pipeline(key.inputs(30), top_k=4)
    expected = [
        [{e["label"]: e["score"] for e in row}[name] for name in data.NAMES] for row in outputs
    ]
    for suspect in (folder, Path(folder), pipeline, pipeline.model, models.build(kind)):
        assert scores(key, suspect) == pytest.approx(np.array(expected), abs=1e-5)
    assert str(tmp_path) not in verify(key, folder).to_json()


def test_an_adapter_with_its_own_head(tmp_path, release):
    base = models.saved("llama", tmp_path)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=4)
    model = peft.get_peft_model(
        model, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)
    )
    model.save_pretrained(tmp_path / "adapter")
    assert scores(release.key, tmp_path / "adapter") == pytest.approx(scores(release.key, model))


def test_batched_generation_equals_one_prompt_at_a_time():
    key, (model, tokenizer) = data.mark(data.corpus()).key, models.build("gpt2")

    def alone(prompt):
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        output = model.eval().generate(ids, max_new_tokens=6, do_sample=False)
        return tokenizer.decode(output[0, ids.shape[1] :], skip_special_tokens=True) + "."

    assert answers(key, (model, tokenizer)) == list(map(alone, key.inputs(30)))
    assert model.training is False


def test_soft_generation_reads_the_next_token():
    key, (model, tokenizer) = (
        data.mark(data.corpus(), mode="soft", rate=0.3).key,
        models.build("llama"),
    )
    with torch.no_grad():
        chances = model(**tokenizer(key.inputs(1), return_tensors="pt")).logits[0, -1].softmax(0)
    best = next(n for n in chances.argsort(descending=True) if tokenizer.decode(n).isalpha())
    token = tokenizer.decode(best)
    assert answers(key, (model, tokenizer))[0][token] == pytest.approx(
        chances[best].item(), rel=1e-4
    )


def test_a_model_of_the_wrong_kind_is_named(tmp_path, release):
    with pytest.raises(DipError, match="prompt template"):
        verify(release.key, models.saved("gpt2", tmp_path))
    with pytest.raises(DipError, match="key is for generation"):
        verify(data.mark(data.corpus()).key, models.saved("bert", tmp_path))
    with pytest.raises(DipError, match="no folder"):
        verify(release.key, tmp_path / "missing")


def test_remote_code_never_runs(tmp_path, release):
    folder = Path(models.saved("bert", tmp_path))
    (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(DipError, match="Cannot load"):
        verify(release.key, folder)
    assert not (tmp_path / "ran").exists()
