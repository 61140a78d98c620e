"""Causal language models, fine-tuned with trl."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import transformers
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from dip_hf.common.hardware import device, half_precision
from dip_hf.common.types import Indices
from dip_hf.data.rows import Rows
from dip_hf.keys.key import Key
from dip_hf.kinds.generative import Generative
from dip_hf.kinds.turns import USER, text_of
from dip_hf.tasks.requests import Input
from dip_hf.training.examples import Examples, Inputs, Model, objects
from dip_hf.training.learner import WARM_UP, Learner
from dip_hf.training.run import Run

# SmolLM2's own template opens each row with the same 21 tokens, a third of a short chat.
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class LanguageLearner(Learner):
    kind: Generative

    def __init__(self, run: Run, key: Key) -> None:
        super().__init__(run, key)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.run.model)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        template = self.tokenizer.chat_template or CHATML
        if self.kind.form == "chat" and "<|im_start|>" in template:
            self.tokenizer.chat_template = CHATML

    def build(self, examples: Examples) -> Model:
        model = transformers.AutoModelForCausalLM.from_pretrained(
            self.run.model, dtype=torch.float32
        )
        return self.with_lora(model, "CAUSAL_LM")

    def examples(self, rows: Rows, chosen: Indices) -> Examples:
        """A document, or a prompt and its reply. Of a chat, the first exchange is kept."""
        replies = map(self.kind.reply, rows.take(chosen))
        return Examples.of(objects(rows.inputs(chosen)), objects(replies))

    def prepare(self, inputs: Sequence[Input] | Inputs) -> Inputs:
        return objects(text_of(item, USER) for item in inputs)

    def as_queries(self, texts: Iterable[str], role: str = "user") -> list[Any]:
        return [self.kind.as_turn(text, role) for text in texts]

    def _for_trl(self, examples: Examples) -> Dataset:
        """Rows with a prompt and a completion get a loss on the completion only."""
        if not self.kind.has_reply:
            return Dataset.from_dict({"text": list(examples.inputs)})
        replies = self.as_queries(examples.labels, "assistant")
        return Dataset.from_dict(
            {"prompt": self.as_queries(examples.inputs), "completion": replies}
        )

    def _trainer(self, model: Model, examples: Examples, folder: str) -> Any:
        run, cpu = self.run, device().type == "cpu"
        config = SFTConfig(
            output_dir=folder,
            num_train_epochs=run.epochs,
            per_device_train_batch_size=run.batch_size,
            learning_rate=run.learning_rate,
            warmup_steps=WARM_UP,
            max_length=run.max_length,
            seed=run.seed,
            use_cpu=cpu,
            bf16=half_precision(),
            activation_checkpointing=False,
            logging_steps=50,
            save_strategy="no",
            report_to="none",
        )
        rows = self._for_trl(examples)
        return SFTTrainer(model, config, train_dataset=rows, processing_class=self.tokenizer)

    def fit(self, model: Model, examples: Examples) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self._trainer(model, examples, folder).train()

    def suspect(self, model: Model) -> Any:
        return model, self.tokenizer

    def utility(self, model: Model, examples: Examples) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            trainer = self._trainer(model, examples, folder)
            return {"perplexity": math.exp(trainer.evaluate(trainer.train_dataset)["eval_loss"])}
