"""Tiny transformers models, built without a download."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from tests.support import data

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def tokenizer(template=None):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    specials = ["<pad>", "</s>", "<|im_start|>", "<|im_end|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([*data.texts(300)["text"], *data.NAMES * 50], trainer)
    if template:
        core.post_processor = processors.TemplateProcessing(template, special_tokens=[("</s>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token="</s>"
    )


def build(kind):
    """A model with random weights, and its tokenizer or image processor."""
    torch.manual_seed(0)
    labels = {"id2label": dict(enumerate(data.NAMES))}
    words = {"vocab_size": 700, "eos_token_id": 1, "bos_token_id": 1}
    if kind == "vit":
        config = transformers.ViTConfig(image_size=16, patch_size=8, **SMALL, **labels)
        processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
        return transformers.ViTForImageClassification(config), processor
    if kind == "resnet":
        sizes = {"embedding_size": 8, "hidden_sizes": [16, 16], "depths": [1, 1]}
        processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
        config = transformers.ResNetConfig(**sizes, **labels)
        return transformers.ResNetForImageClassification(config), processor
    if kind == "bert":
        config = transformers.BertConfig(**words, **SMALL, **labels)
        return transformers.BertForSequenceClassification(config), tokenizer()
    if kind == "t5":
        sizes = {"d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(decoder_start_token_id=0, **words, **sizes)
        return transformers.T5ForConditionalGeneration(config), tokenizer("$A </s>")
    if kind == "gpt2":
        config = transformers.GPT2Config(n_embd=32, n_layer=1, n_head=2, **words)
        return transformers.GPT2LMHeadModel(config), tokenizer()
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**words, **SMALL)), tokenizer()


def saved(kind, folder):
    for part in build(kind):
        part.save_pretrained(folder / kind)
    return str(folder / kind)
