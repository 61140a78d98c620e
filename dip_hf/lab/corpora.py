"""Load the paper's datasets as a training and a test split."""

import csv
from pathlib import Path

import numpy as np
from datasets import ClassLabel, Dataset, DatasetDict, Features, Image, Value, load_dataset

from dip_hf.data.splits import HELD_OUT, training_split
from dip_hf.training.run import Run


def load_splits(name: str) -> DatasetDict:
    """A Hub name or a folder, or the folder of Tiny-ImageNet or APPA-REAL as distributed."""
    folder = Path(name)
    if (folder / "gt_avg_train.csv").exists():
        return _appa_real(folder)
    if (folder / "wnids.txt").exists():
        return _tiny_imagenet(folder)
    if (folder / "dataset_dict.json").exists():
        return DatasetDict.load_from_disk(name)
    if folder.is_file():
        kind = folder.suffix[1:].replace("jsonl", "json").replace("txt", "text")
        return load_dataset(kind, data_files=name)
    return load_dataset(name) if folder.exists() else load_dataset(*name.split(":", 1))


def _pictures(rows: list[tuple[Path, float]], label: ClassLabel | Value) -> Dataset:
    columns = {"image": [str(path) for path, _ in rows], "label": [value for _, value in rows]}
    return Dataset.from_dict(columns, Features({"image": Image(), "label": label}))


def _appa_real(folder: Path) -> DatasetDict:
    def split(name: str) -> Dataset:
        with (folder / f"gt_avg_{name}.csv").open(newline="", encoding="utf-8") as file:
            faces = [
                (folder / name / f"{row['file_name']}_face.jpg", float(row["real_age"]))
                for row in csv.DictReader(file)
            ]
        return _pictures(faces, Value("float32"))

    return DatasetDict(train=split("train"), test=split("valid"))


def _tiny_imagenet(folder: Path) -> DatasetDict:
    label = ClassLabel(names=sorted((folder / "wnids.txt").read_text("utf-8").split()))
    train = [(path, path.parts[-3]) for path in sorted(folder.glob("train/*/images/*.JPEG"))]
    notes = (folder / "val/val_annotations.txt").read_text("utf-8").splitlines()
    test = [(folder / "val/images" / name, wnid) for name, wnid, *_ in map(str.split, notes)]
    train_split, test_split = (
        _pictures([(path, label.str2int(wnid)) for path, wnid in rows], label)
        for rows in (train, test)
    )
    return DatasetDict(train=train_split, test=test_split)


def subset(splits: DatasetDict, run: Run) -> DatasetDict:
    """Shuffled `train` and `test` splits of the run's size."""
    train = splits[training_split(splits)]
    # The Hub hides the test labels of some sets, so a validation split comes first.
    held_out = [splits[name] for name in HELD_OUT if name in splits and splits[name] is not train]
    train, test = (train, held_out[0]) if held_out else train.train_test_split(0.1, seed=0).values()

    def sample(split: Dataset, rows: int, seed: int) -> Dataset:
        order = np.random.default_rng(seed).permutation(len(split))
        return split.select(order[: rows or None], keep_in_memory=True)

    return DatasetDict(train=sample(train, run.rows, run.seed), test=sample(test, run.test_rows, 0))


def paragraphs(splits: DatasetDict) -> DatasetDict:
    """A corpus without its blank lines and headings, in a column named `text`."""
    (column,) = {"text", "sentence"} & set(next(iter(splits.values())).column_names)
    kept = splits.filter(
        lambda texts: [bool(t.strip()) and not t.strip().startswith("=") for t in texts],
        input_columns=column,
        batched=True,
        keep_in_memory=True,
    )
    return kept if column == "text" else kept.rename_column(column, "text")


def as_chats(splits: DatasetDict, longest: int) -> DatasetDict:
    """Dolly's rows as `messages`, without those whose prompt is over `longest` characters."""
    if "messages" in next(iter(splits.values())).column_names:
        return splits

    def chat(row: dict[str, str]) -> dict[str, object]:
        prompt = "\n\n".join(filter(None, (row["instruction"], row.get("context"))))
        turns = (("user", prompt), ("assistant", row["response"]))
        return {"messages": [{"role": role, "content": text} for role, text in turns]}

    columns = next(iter(splits.values())).column_names
    chats = splits.map(chat, remove_columns=columns, keep_in_memory=True)
    return chats.filter(lambda r: len(r["messages"][0]["content"]) <= longest, keep_in_memory=True)
