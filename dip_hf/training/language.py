"""Causal language models, fine-tuned with trl."""

import math
import tempfile
from typing import Any

import torch
import transformers
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from dip_hf.encoders import device
from dip_hf.training.learner import WARM_UP, Learner

# SmolLM2's own template opens each row with the same 21 tokens, a third of a short chat.
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class LanguageLearner(Learner):
    def build(self, data: Dataset) -> Any:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.run.model)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        template = self.tokenizer.chat_template or CHATML
        if self.columns.layout_name == "messages" and "<|im_start|>" in template:
            self.tokenizer.chat_template = CHATML
        model = transformers.AutoModelForCausalLM.from_pretrained(
            self.run.model, dtype=torch.float32
        )
        return self.with_lora(model, "CAUSAL_LM")

    def _for_trl(self, data: Dataset) -> Dataset:
        """Rows with a prompt and a completion get a loss on the completion only."""
        first = list(data[self.columns.inputs[0]])
        if self.columns.label:
            return Dataset.from_dict(
                {"prompt": first, "completion": list(data[self.columns.label])}
            )
        if self.columns.layout_name == "document":
            return Dataset.from_dict({"text": first})
        return Dataset.from_list([{"prompt": m[:-1], "completion": m[-1:]} for m in first])

    def _trainer(self, model: Any, data: Dataset, folder: str) -> Any:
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
            bf16=not cpu and transformers.utils.is_torch_bf16_gpu_available(),
            activation_checkpointing=False,
            logging_steps=50,
            save_strategy="no",
            report_to="none",
        )
        rows = self._for_trl(data)
        return SFTTrainer(model, config, train_dataset=rows, processing_class=self.tokenizer)

    def fit(self, model: Any, data: Dataset) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self._trainer(model, data, folder).train()

    def suspect(self, model: Any) -> Any:
        return model, self.tokenizer

    def utility(self, model: Any, data: Dataset) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            trainer = self._trainer(model, data, folder)
            return {"perplexity": math.exp(trainer.evaluate(trainer.train_dataset)["eval_loss"])}
