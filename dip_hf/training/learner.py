"""What the experiment needs of a model, and the accelerate loop that most models share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from datasets import Dataset
from numpy.typing import NDArray
from tqdm.auto import tqdm
from transformers import get_linear_schedule_with_warmup
lazy from peft import LoraConfig, get_peft_model

from dip_hf.common.hardware import device, half_precision
from dip_hf.common.types import Indices
from dip_hf.data.rows import Rows
from dip_hf.keys.key import Key
from dip_hf.tasks.requests import Input
from dip_hf.training.examples import Examples, Inputs, Model, objects
from dip_hf.training.run import Run

WARM_UP = 0.05
# For fewer weights, converting them costs more than it saves.
FEWEST_IN_HALF_PRECISION = 5_000_000


class Learner(ABC):
    """Builds and trains one family of models. Of the key it reads only the columns and classes."""

    prompt_template: str | None = None

    def __init__(self, run: Run, key: Key) -> None:
        self.run, self.task, self.kind = run, key.blueprint.task, key.kind

    @abstractmethod
    def examples(self, rows: Rows, chosen: Indices) -> Examples:
        """These rows, which must have an input and a label, as this learner trains on them."""

    @abstractmethod
    def build(self, examples: Examples) -> Model:
        """A model that has not trained on `examples` yet."""

    @abstractmethod
    def fit(self, model: Model, examples: Examples) -> None: ...

    @abstractmethod
    def suspect(self, model: Model) -> Any:
        """The model in a form that `verify` takes."""

    @abstractmethod
    def utility(self, model: Model, examples: Examples) -> dict[str, float]:
        """One named figure: accuracy, mean absolute error or perplexity."""

    def prepare(self, inputs: Sequence[Input] | Inputs) -> Inputs:
        """Inputs or queries in the form of `Examples.inputs`."""
        return objects(inputs)

    def usable(self, rows: Rows) -> Indices:
        return np.flatnonzero(rows.has_input & rows.is_labelled(rows.groups(self.task)))

    def read(self, data: Dataset) -> Examples:
        rows = Rows.of(data, self.kind)
        return self.examples(rows, self.usable(rows))

    def new_model(self, examples: Examples) -> Model:
        set_seed(self.run.seed)
        return self.build(examples)

    def train(self, examples: Examples) -> Model:
        model = self.new_model(examples)
        self.fit(model, examples)
        return model

    def save(self, model: Model, folder: str) -> None:
        suspect = self.suspect(model)
        if isinstance(suspect, tuple):
            for part in suspect:
                part.save_pretrained(folder)

    def with_lora(self, model: Model, task_type: str) -> Any:
        if not self.run.lora:
            return model

        rank = self.run.lora
        config = LoraConfig(
            task_type=task_type, r=rank, lora_alpha=2 * rank, target_modules="all-linear"
        )
        return get_peft_model(model, config)


def _batches(lengths: NDArray[Any], size: int, rng: np.random.Generator) -> list[NDArray[Any]]:
    """Random batches of rows with like lengths, which need little padding."""
    blurred = lengths * rng.uniform(0.75, 1.25, len(lengths))
    batches = np.array_split(np.argsort(blurred), max(1, len(lengths) // size))
    return [batches[index] for index in rng.permutation(len(batches))]


def optimise(
    model: Model, loss_of: Callable[[Any, NDArray[Any]], Any], lengths: Sequence[int], run: Run
) -> None:
    """Train in place. `loss_of(model, rows)` gives the loss of one batch."""
    accelerator = Accelerator(cpu=device().type == "cpu")
    # Accelerate's state is global, so an earlier trl run would pass on its precision.
    accelerator.native_amp = False
    rng, processes = np.random.default_rng(run.seed), accelerator.num_processes
    size = run.batch_size * processes
    steps = [b for _ in range(run.epochs) for b in _batches(np.array(lengths), size, rng)]
    model.to(accelerator.device).train()
    trainable = [weights for weights in model.parameters() if weights.requires_grad]
    optimizer = torch.optim.AdamW(trainable, run.learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, int(WARM_UP * len(steps)), len(steps))
    wrapped, optimizer = accelerator.prepare(model, optimizer)
    is_large = sum(weights.numel() for weights in model.parameters()) >= FEWEST_IN_HALF_PRECISION
    quiet = {"disable": not accelerator.is_main_process, "delay": 5, "mininterval": 5}
    for rows in tqdm(steps, "Training", unit="step", leave=False, **quiet):
        with torch.autocast(accelerator.device.type, torch.bfloat16, is_large and half_precision()):
            loss = loss_of(wrapped, rows[accelerator.process_index :: processes])
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(trainable, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()
