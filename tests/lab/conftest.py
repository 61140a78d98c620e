import pytest
from transformers import BertForMaskedLM

from dip_hf.data.loaded import Loaded
from dip_hf.lab.attacks import mm_bd, neural_cleanse, onion, paraphrase
from dip_hf.lab.runner import Lab
from dip_hf.marking.options import Options
from dip_hf.training import fluency
from tests.support import data, models


@pytest.fixture(scope="session")
def labs(tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("lab"), Options(selection="random")
    language = {"model": models.saved("gpt2", folder), "epochs": 1, "max_length": 32}
    settings = {
        "image classification": (data.pictures(), {"epochs": 10}),
        "text classification": (data.texts(800), {"epochs": 10}),
        "text generation": (data.corpus(300), language),
    }
    return {
        job: Lab(Loaded(dataset), options, folder, **training)
        for job, (dataset, training) in settings.items()
    }


@pytest.fixture(scope="session")
def filler(tmp_path_factory):
    """A masked language model."""
    folder, (classifier, tokenizer) = tmp_path_factory.mktemp("filler"), models.build("bert")
    tokenizer.mask_token = "<|im_end|>"
    for part in (BertForMaskedLM(classifier.config), tokenizer):
        part.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def toy_sized(labs, filler, monkeypatch):
    monkeypatch.setattr(neural_cleanse, "STEPS", 60)
    monkeypatch.setattr(mm_bd, "STEPS", 30)
    monkeypatch.setattr(onion, "MODEL", labs["text generation"].bench.run.model)
    monkeypatch.setattr(fluency, "MODEL", labs["text generation"].bench.run.model)
    monkeypatch.setattr(paraphrase, "MODEL", filler)
