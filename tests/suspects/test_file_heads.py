"""Models of pictures and recordings, audited by their folder after transformers' own training."""

import json

import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset

import dip_hf
from dip_hf.media import audio
from tests.support import data, kinds, models

PIXELS = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}, image_std=[0.1] * 3)
VISION = {"image_size": 16, "patch_size": 8, **models.SMALL}
WORDS = {"vocab_size": 700, "pad_token_id": 0, **models.SMALL}
SPEECH = {
    "conv_dim": [32],
    "conv_kernel": [200],
    "conv_stride": [200],
    "apply_spec_augment": False,
    "num_conv_pos_embeddings": 2,
    "num_conv_pos_embedding_groups": 1,
    **models.SMALL,
}
PADDED = {"padding": True, "return_tensors": "pt"}


def short(rows):
    return [" ".join(text.split()[:2]) for text in rows]


def captioned():
    rows = kinds.CASES["captions"].make(200)
    return rows.remove_columns("caption").add_column("caption", short(rows["caption"]))


def recorded(column, make):
    return lambda: Dataset.from_list(
        [{"audio": kinds.recording(n), column: make(n)} for n in range(200)]
    )


def two_part_captioner(folder):
    parts = transformers.ViTConfig(**VISION), transformers.BertConfig(**WORDS)
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(*parts)
    config.decoder_start_token_id, config.pad_token_id = 1, 0
    processor = transformers.TrOCRProcessor(PIXELS, models.tokenizer())

    def batch(rows):
        ids = processor.tokenizer(rows["caption"], **PADDED).input_ids
        return {
            **PIXELS(rows["image"], return_tensors="pt"),
            "labels": ids.masked_fill(ids == 0, -100),
        }

    return transformers.VisionEncoderDecoderModel(config), processor, batch


def chat_captioner(folder):
    tokenizer = models.tokenizer()
    tokenizer.add_special_tokens({"extra_special_tokens": ["<image>"]})
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**VISION),
        text_config=transformers.LlamaConfig(**WORDS | {"vocab_size": 701}),
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        vision_feature_layer=-1,
    )
    processor = transformers.LlavaProcessor(
        PIXELS, tokenizer, 8, "default", chat_template="<image>:", num_additional_image_tokens=1
    )

    def batch(rows):
        found = processor(rows["image"], [f"<image>:{text}" for text in rows["caption"]], **PADDED)
        return {**found, "labels": found.input_ids.masked_fill(found.attention_mask == 0, -100)}

    return transformers.LlavaForConditionalGeneration(config), processor, batch


def detector(folder):
    sizes = VISION | {"image_size": [16, 16]}
    config = transformers.YolosConfig(num_detection_tokens=2, num_labels=5, **sizes)

    def batch(rows):
        labels = []
        for each in rows["objects"]:
            corner, sides = (torch.tensor(each["bbox"]) / 16).chunk(2, dim=1)
            boxes = torch.hstack([corner + sides / 2, sides])
            labels.append({"class_labels": torch.tensor(each["category"]), "boxes": boxes})
        return {**PIXELS(rows["image"], return_tensors="pt"), "labels": labels}

    return transformers.YolosForObjectDetection(config), PIXELS, batch


def heard(rows):
    samples = [audio.waveform(cell["bytes"], 16_000) for cell in rows["audio"]]
    return transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=16_000, **PADDED)


def listener(folder):
    config = transformers.Wav2Vec2Config(num_labels=5, **SPEECH)
    model = transformers.Wav2Vec2ForSequenceClassification(config)
    extractor = transformers.Wav2Vec2FeatureExtractor()
    return model, extractor, lambda rows: {**heard(rows), "labels": torch.tensor(rows["label"])}


def speller(folder):
    letters = ["<pad>", "<unk>", "<s>", "</s>", "|", *"ABCDEF"]
    (folder / "letters.json").write_text(json.dumps({a: n for n, a in enumerate(letters)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "letters.json")
    processor = transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer)
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=11, **SPEECH))

    def batch(rows):
        texts = [text.upper() for text in rows["sentence"]]
        return {**heard(rows), "labels": tokenizer(texts, **PADDED).input_ids}

    return model, processor, batch


def word(n):
    return "".join(np.random.default_rng(n).choice(list("abcdef"), 3))


TASKS = {
    "encoder and decoder": (captioned, two_part_captioner),
    "vision and chat": (captioned, chat_captioner),
    "boxes": (lambda: kinds.CASES["boxes"].make(200), detector),
    "sound classes": (recorded("label", lambda n: n % 5), listener),
    "transcripts": (recorded("sentence", word), speller),
}


@pytest.mark.parametrize("task", TASKS)
def test_a_thief_is_detected_and_its_base_model_is_not(task, tmp_path):
    make, build = TASKS[task]
    torch.manual_seed(0)
    release, (model, processor, batch) = data.mark(make(), rate=0.15), build(tmp_path)

    def audited():
        for part in (model, processor):
            part.save_pretrained(tmp_path)
        return dip_hf.verify(release.key, tmp_path)

    assert not audited().detected
    optimizer = torch.optim.Adam(model.eval().parameters(), 0.003)
    for inputs in (150 if task == "boxes" else 50) * list(map(batch, release.dataset.iter(34))):
        model(**inputs).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert audited().p_value < 1e-4
