"""Time marking and verifying against baselines in the same run, and print a Markdown table.

    python benchmarks/speed.py --ptb FOLDER --cifar10 FOLDER --ag-news FOLDER

Each folder holds train.parquet. Commands are timed as whole processes, imports included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import baselines
import numpy as np
import pandas as pd
from baselines import seconds
from datasets import Dataset, disable_progress_bars, load_dataset

import dip_hf

GENERATOR = "openai-community/gpt2"
COPY = {
    "parquet": "pd.read_parquet(a).to_parquet(b)",
    "csv": "pd.read_csv(a).to_csv(b, index=False)",
    "jsonl": "pd.read_json(a, lines=True).to_json(b, orient='records', lines=True)",
}


def process(*command: object) -> float:
    quiet = partial(subprocess.run, check=True, capture_output=True)
    return seconds(lambda: quiet([str(part) for part in command]))


def dip(*arguments: object) -> float:
    return process(Path(sys.executable).with_name("dip-hf"), *arguments)


def mark_file(path: Path, *options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return dip("mark", path, "-o", f"{folder}/out", "--key", f"{folder}/key", *options)


def show(job: str, ours: float, baseline: float | None = None) -> None:
    compared = f"{baseline:.3g} | {baseline / ours:.3g}x" if baseline else " | "
    print(f"| {job} | {ours:.3g} | {compared} |", flush=True)


def against_the_paper(ptb: Path, cifar10: Path, folder: Path) -> None:
    texts, pictures = load_dataset(str(ptb)), load_dataset(str(cifar10))
    baseline = baselines.select_texts(texts["train"]["text"][:])
    show("Mark PTB, command", mark_file(ptb), baseline)
    show("Mark PTB, Python", seconds(lambda: dip_hf.mark(texts)), baseline)
    show("Mark CIFAR-10, command", mark_file(cifar10), baselines.select_images(pictures["train"]))

    key = dip_hf.mark(texts, selection="random").key
    key.save(folder / "key")
    baseline = baselines.verify_generator(GENERATOR, key.inputs())
    show(
        "Verify GPT-2, command",
        dip("verify", "--key", folder / "key", "--model", GENERATOR),
        baseline,
    )
    show("Verify GPT-2, Python", seconds(lambda: dip_hf.verify(key, GENERATOR)), baseline)

    (answers := folder / "answers.json").write_text(json.dumps(["a table of contents"] * 100))
    show(
        "Score recorded answers, Python",
        seconds(lambda: dip_hf.verify(key, dip_hf.Recorded(answers))),
    )
    show(
        "Score recorded answers, command",
        dip("verify", "--key", folder / "key", "--answers", answers),
    )
    show("`dip-hf --help`", dip("--help"))


def against_a_copy(ag_news: Path, folder: Path) -> None:
    rows = pd.read_parquet(ag_news / "train.parquet").sample(10**6, replace=True, random_state=0)
    rows = rows.assign(text=rows["text"] + np.arange(10**6).astype(str)).reset_index(drop=True)
    rows.to_parquet(folder / "big.parquet")
    rows.to_csv(folder / "big.csv", index=False)
    rows.to_json(folder / "big.jsonl", orient="records", lines=True)
    for suffix, copy in COPY.items():
        path = folder / f"big.{suffix}"
        code = f"import sys, pandas as pd; a, b = sys.argv[1:]; {copy}"
        baseline = process(sys.executable, "-c", code, path, folder / "copy")
        show(f"Mark a million rows of {suffix}", mark_file(path), baseline)
        show(
            "The same with `--selection random`", mark_file(path, "--selection", "random"), baseline
        )
    loaded = Dataset.from_pandas(rows)
    show("Mark a million loaded rows, Python", seconds(lambda: dip_hf.mark(loaded)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--ptb", "--cifar10", "--ag-news"):
        parser.add_argument(name, type=Path, required=True)
    args = parser.parse_args()
    disable_progress_bars()
    print("| Job | Seconds | Baseline | Speed-up |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        against_the_paper(args.ptb, args.cifar10, Path(scratch))
        against_a_copy(args.ag_news, Path(scratch))
