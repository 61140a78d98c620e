"""For each kind of row: a dataset of it, and a simple model that learns from one."""

from collections.abc import Callable
from typing import NamedTuple

from datasets import Dataset

from tests.support import data


class Case(NamedTuple):
    make: Callable
    train: Callable


def pairs(rows):
    first, second = data.texts(rows), data.texts(rows, seed=1)
    columns = {"premise": first["text"], "hypothesis": second["text"], "label": first["label"]}
    return Dataset.from_dict({name: column[:] for name, column in columns.items()})


def pair_model(dataset):
    model = data.bag_of_words(dataset.rename_column("premise", "text"))
    return lambda inputs: model.predict([first for first, _ in inputs])


def completions(rows):
    names = {"premise": "prompt", "hypothesis": "completion"}
    return pairs(rows).remove_columns("label").rename_columns(names)


def completion_model(dataset):
    return data.trigram_model([f"{row['prompt']} {row['completion']}" for row in dataset])


def chat_model(dataset):
    chats = dataset["messages"]
    return data.trigram_model([" ".join(turn["content"] for turn in chat) for chat in chats])


CASES = {
    "text": Case(data.texts, lambda dataset: data.bag_of_words(dataset).predict),
    "pair": Case(pairs, pair_model),
    "image": Case(data.pictures, lambda d: data.pixel_model(d["image"], d["label"][:])),
    "document": Case(data.corpus, lambda dataset: data.trigram_model(dataset["text"])),
    "completion": Case(completions, completion_model),
    "messages": Case(data.chats, chat_model),
}
