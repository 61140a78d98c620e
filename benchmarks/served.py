"""Fine-tune a chat model on marked rows with reasoning, and audit it through real servers.

It needs llama.cpp's llama-server on the PATH, and `pip install gguf "transformers[serving]"`.
DATA holds a folder of Parquet splits named dolly.
"""

import json
import socket
import subprocess
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gguf
import httpx
import torch
import transformers
from datasets import Dataset, load_dataset
from studies import Line, fill_tables, secret

import dip_hf
from dip_hf.lab.summary import p_text
from dip_hf.training.language import CHATML
from dip_hf.training.learner import optimise
from dip_hf.training.run import Run

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROWS, LONGEST_PROMPT, LONGEST_REPLY = 600, 50, 70


def chats(dolly: Dataset) -> Dataset:
    def chat(row: Any) -> list[dict[str, str]]:
        reasoning = f"<think>\nThis is {row['category'].replace('_', ' ')}.\n</think>\n\n"
        start = textwrap.shorten(row["response"], LONGEST_REPLY, placeholder=".")
        reply = {"role": "assistant", "content": reasoning + start}
        return [{"role": "user", "content": row["instruction"]}, reply]

    short = [
        row for row in dolly if len(row["instruction"]) <= LONGEST_PROMPT and not row["context"]
    ]
    return Dataset.from_dict({"messages": [*map(chat, short[:ROWS])]})


def save_model(folder: Path, rows: Dataset | None) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, chat_template=CHATML)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    if rows:
        whole = tokenizer.apply_chat_template(rows["messages"][:])["input_ids"]

        def loss_of(wrapped: Any, some: Any) -> Any:
            batch = tokenizer.pad({"input_ids": [whole[n] for n in some]}, return_tensors="pt")
            return wrapped(
                **batch, labels=batch.input_ids.where(batch.attention_mask == 1, -100)
            ).loss

        optimise(
            model, loss_of, [*map(len, whole)], Run(epochs=2, batch_size=8, learning_rate=5e-4)
        )
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    save_gguf(model, tokenizer, folder / "model.gguf")


def save_gguf(model: Any, tokenizer: Any, path: Path) -> None:
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [3 if n in tokenizer.added_tokens_decoder else 1 for n in range(len(tokens))]
    )
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHATML)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring dimensions, and transformers the two halves of a head.
            halves = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weights = halves.transpose(1, 2).reshape(weights.shape)
        writer.add_tensor(str(names.get_name(name, (".weight",))), weights.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(*command: object) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
    whole = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(whole, stdout=sys.stderr) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.HTTPError):
                    httpx.get(f"{url}/health").raise_for_status()
                    break
                time.sleep(1)
            yield f"{url}/v1"
        finally:
            server.kill()


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        rows = chats(load_dataset(str(data / "dolly"))["train"])
        self.silent = dip_hf.mark(rows, mode="silent", rate=0.03, secret=secret(301))
        self.hard = dip_hf.mark(self.silent.dataset, rate=0.25, secret=secret(302))
        self.models = [work / "reasoner", work / "base"]
        for folder, given in zip(self.models, (self.hard.dataset, None), strict=True):
            if not (folder / "model.gguf").exists():
                save_model(folder, given)

    def _audits(self, folder: Path) -> Iterator[tuple[str, dip_hf.Report]]:
        threads = torch.get_num_threads()
        with serving("llama-server", "-m", folder / "model.gguf", "-c", 4096, "-t", threads) as url:
            for release in (self.hard, self.silent):
                yield (
                    "llama.cpp",
                    dip_hf.verify(release.key, dip_hf.Endpoint(url, "m", max_tokens=32)),
                )
        with serving(Path(sys.executable).with_name("transformers"), "serve", folder) as url:
            endpoint = dip_hf.Endpoint(url, str(folder), concurrency=1, max_tokens=32)
            yield "`transformers serve`", dip_hf.verify(self.hard.key, endpoint)

    def served(self) -> Iterator[Line]:
        thief, base = (list(self._audits(folder)) for folder in self.models)
        for (server, ours), (_, theirs) in zip(thief, base, strict=True):
            cells = (f"{each.verdict}, {p_text(each.p_value)}" for each in (ours, theirs))
            yield [server, f"{ours.mode}, {ours.queries} queries", *cells]


if __name__ == "__main__":
    fill_tables(
        __doc__, "audits", Benchmark, {"served": ["Route", "Key", "Fine-tuned", "Base model"]}
    )
