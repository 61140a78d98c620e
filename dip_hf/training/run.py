"""The settings of one experiment, and the command line that every recipe has."""

import argparse
import hashlib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from dip_hf.common.hardware import device
from dip_hf.common.names import Mode

TRAINING_FIELDS = (
    "model",
    "epochs",
    "batch_size",
    "learning_rate",
    "max_length",
    "image_size",
    "augment",
    "lora",
)
"""Those of `Run` that say how a model is trained."""


def _option(default: Any, kind: type, text: str) -> Any:
    return field(default=default, metadata={"type": kind, "help": text})


@dataclass(frozen=True)
class Run:
    dataset: str = _option("", str, "a Hub dataset (NAME or NAME:CONFIG), file or folder")
    model: str = _option("", str, "a model name or folder, or cnn, resnet20, vgg19, lstm")
    mode: Mode = _option("hard", str, "hard, soft or silent")
    trigger: str | None = _option(None, str, "a built-in trigger")
    ood: str | None = _option(None, str, "a dataset that supplies the ood trigger's content")
    seed: int = _option(0, int, "decides the subset, the key and the training")
    rate: float = _option(0.01, float, "the share of rows that may change")
    selection: str | None = _option(None, str, "arguable, kmeans or random")
    rows: int = _option(0, int, "training rows; 0 for all")
    test_rows: int = _option(0, int, "test rows; 0 for all")
    epochs: int = _option(3, int, "passes over the training rows")
    batch_size: int = _option(32, int, "rows in one step of each process")
    learning_rate: float = _option(1e-4, float, "the peak learning rate")
    max_length: int = _option(256, int, "tokens kept of each text")
    image_size: int = _option(0, int, "the side that images are resized to; 0 for their own")
    augment: int = _option(0, int, "1 to flip and crop training images")
    lora: int = _option(0, int, "the LoRA rank; 0 trains all weights")
    twin: int = _option(1, int, "1 trains a clean twin; 0 audits the base model in its place")
    threads: int = _option(0, int, "CPU threads in each process; 0 shares out all cores")
    output: str = _option("runs", str, "the folder for results, keys and models")

    @property
    def secret(self) -> str:
        """Anyone can derive this from the seed. A real release must use a fresh secret."""
        return hashlib.sha256(f"dip-hf recipe {self.seed}".encode()).hexdigest()

    @property
    def name(self) -> str:
        data, model = (Path(part).name.replace(":", "-") for part in (self.dataset, self.model))
        parts = (data, model, self.mode, self.trigger or "default", f"{self.rate:g}", self.seed)
        return "_".join(map(str, parts))


def parse_run(description: str | None, full: Run, *, on_cpu: dict[str, Any] | None = None) -> Run:
    """Read the command line. The defaults are `full`, changed by `on_cpu` if there is no GPU."""
    cpu = device().type == "cpu"
    defaults = replace(full, **on_cpu) if cpu and on_cpu else full
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    for each in fields(Run):
        flag = f"--{each.name.replace('_', '-')}"
        parser.add_argument(flag, default=getattr(defaults, each.name), **each.metadata)
    run = Run(**vars(parser.parse_args()))
    PartialState(cpu=cpu)
    if run.threads:
        torch.set_num_threads(run.threads)
    return run
