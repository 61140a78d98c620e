"""Time marking and verifying against baselines in the same run, and fill docs/speed.md."""

import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import baselines
import evaluate
import httpx
import numpy as np
from datasets import Dataset, disable_progress_bars, load_dataset
from scale import at_scale, drawn_rows
from studies import fill
from timing import DIP_HF, dip, mark_file, row, seconds, warm

import dip_hf
from dip_hf.app.exchange import RUN_TYPE
from dip_hf.lab.summary import table

GENERATOR = "openai-community/gpt2"
HEADER = ["Job", "Seconds", "Baseline", "Speed-up", "Peak MB"]


def against_the_paper(data: Path, folder: Path) -> Iterator[list[str]]:
    texts, pictures = (load_dataset(str(data / name)) for name in ("ptb", "cifar10"))
    for name, dataset, baseline in (
        ("ptb", texts, baselines.select_texts(texts["train"]["text"][:])),
        ("cifar10", pictures, baselines.select_images(pictures["train"])),
    ):
        yield row(f"Mark {name}, command", mark_file(data / name), baseline)
        yield row(f"Mark {name}, Python", seconds(partial(dip_hf.mark, dataset)), baseline)
    for mode in ("hard", "soft"):
        key = dip_hf.mark(texts, selection="random", mode=mode, rate=0.04).key
        key.save(path := folder / mode)
        baseline = baselines.verify_generator(GENERATOR, key.inputs(), soft=mode == "soft")
        cost = dip("verify", "--key", path, "--model", GENERATOR)
        yield row(f"Verify GPT-2, {mode}, command", cost, baseline)
        yield row(
            f"Verify GPT-2, {mode}, Python",
            seconds(partial(dip_hf.verify, key, GENERATOR)),
            baseline,
        )


def _with_many_words(key: dip_hf.Key) -> dip_hf.Key:
    words = tuple(map("".join, product(ascii_lowercase, repeat=4)))[:50_000]
    outcomes = key.blueprint.outcomes.model_copy(update={"names": words})
    changes = {"outcomes": outcomes, "options": tuple(range(len(words)))}
    return dip_hf.Key.draw(key.blueprint.model_copy(update=changes), "0" * 64)


def _scoring_cases(data: Path) -> Iterator[tuple[str, dip_hf.Key, list[Any]]]:
    rng, news = np.random.default_rng(0), load_dataset(str(data / "ag_news"))
    yield "4 classes", dip_hf.mark(news, selection="random").key, rng.integers(4, size=100).tolist()
    labels = rng.integers(1000, size=500_000)
    many = Dataset.from_dict({"text": [f"row {n}" for n in range(len(labels))], "label": labels})
    mark_many = partial(dip_hf.mark, many, task="classification", selection="random")
    yield "1,000 classes", mark_many().key, labels[:100].tolist()
    scores = rng.dirichlet(np.ones(1000), 100).round(6).tolist()
    yield "1,000 classes, soft", mark_many(mode="soft").key, scores
    key = _with_many_words(dip_hf.mark(load_dataset(str(data / "ptb")), selection="random").key)
    replies = [" ".join(rng.choice(key.blueprint.outcomes.names[:5000], 8)) for _ in range(100)]
    yield "50,000 words", key, replies


def _score(key: dip_hf.Key, answers: Path) -> None:
    dip_hf.verify(key, dip_hf.Recorded(answers))


def _in_the_app(url: str, action: str, files: dict[str, Path], **fields: str) -> None:
    listed = [{"field": n, "name": p.name, "size": p.stat().st_size} for n, p in files.items()]
    head = json.dumps({"action": action, "fields": fields, "files": listed}).encode()
    body = b"".join([head, b"\n", *(path.read_bytes() for path in files.values())])
    reply = httpx.post(url, content=body, headers={"Content-Type": RUN_TYPE}, timeout=600)
    assert b'"failed": true' not in reply.content


@contextmanager
def _app() -> Iterator[Callable[..., None]]:
    with subprocess.Popen([DIP_HF, "app", "--port", "0"], stderr=subprocess.PIPE, text=True) as app:
        try:
            yield partial(
                _in_the_app, re.findall(r"http://\S+\d", next(app.stderr or iter([""])))[0]
            )
        finally:
            app.terminate()


def interfaces(data: Path, folder: Path) -> Iterator[list[str]]:
    with _app() as app:
        yield from _interfaces(data, folder, app)


def _interfaces(data: Path, folder: Path, app: Callable[..., None]) -> Iterator[list[str]]:
    metric = evaluate.load(dip_hf.metric_path())
    for number, (name, key, answers) in enumerate(_scoring_cases(data)):
        key.save(key_file := folder / f"{number}.key")
        (file := folder / "answers.json").write_text(json.dumps(answers))
        yield row(f"Score {name}, Python", warm(partial(_score, key, file)))
        if number in (0, 2):
            yield row(
                "The same, metric", warm(partial(metric.compute, predictions=answers, key=key))
            )
            yield row(
                "The same, app", warm(partial(app, "verify", {"key": key_file, "answers": file}))
            )
            yield row("The same, command", dip("verify", "--key", key_file, "--answers", file))
    news = load_dataset(str(data / "ag_news"))["train"].data.table
    for rows in (3000, 90_000):
        drawn_rows(news, 0, rows).to_pandas().to_csv(file := folder / "a.csv", index=False)
        yield row(
            f"Mark {rows:,} rows of CSV, app",
            warm(partial(app, "mark", {"data": file}, rate="1")),
        )
        yield row("The same, command", mark_file(file))
    yield row("`dip-hf --help`", dip("--help"))


def trials(data: Path) -> Iterator[list[str]]:
    for name in ("sst2", "ptb"):
        yield row(f"`dip-hf trial` on {name}", dip("trial", data / name))[:2]


PARTS = {
    "paper": lambda data, folder: table(HEADER, against_the_paper(data, folder)),
    "interfaces": lambda data, folder: table(
        ["Job", "Seconds"], (cells[:2] for cells in interfaces(data, folder))
    ),
    "trial": lambda data, _: table(["Job", "Seconds"], trials(data)),
    "scale": lambda data, folder: table(HEADER, at_scale(data / "ag_news", folder)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders ptb, cifar10, ag_news, sst2")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    disable_progress_bars()
    for part in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            fill("speed.md", part, PARTS[part](args.data, Path(scratch)))
