"""For each kind of row: a dataset of it, and a simple model that learns from one."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import soundfile
from datasets import Dataset
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

import dip_hf
from tests.support import data


class Case(NamedTuple):
    make: Callable
    train: Callable | None
    """A model that follows triggers, if the kind takes them."""
    remember: Callable
    """A model that remembers its rows."""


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


def tables(rows):
    rng = np.random.default_rng(0)
    age, income = rng.integers(20, 70, rows), rng.normal(40, 10, rows).round(3)
    job = rng.choice(["Sales", "Tech support", "Craft repair"], rows)
    label = (age + income + 10 * (job == "Sales") + rng.normal(0, 8, rows) > 88).astype(int)
    since = np.datetime64("2020-01-01T00:00:00") + rng.integers(10**8, size=rows)
    return Dataset.from_dict(
        {
            "id": range(rows),
            "since": since.tolist(),
            "age": age,
            "income": income,
            "job": job,
            "label": label,
        }
    )


def forest(dataset):
    def numbers(rows):
        return [[row["age"], row["income"], len(row["job"])] for row in rows]

    model = RandomForestClassifier(30, random_state=0).fit(numbers(dataset), dataset["label"][:])
    return lambda rows: model.predict(numbers(rows))


def tagged_tokens(rows):
    tokens = [text.split() for text in data.texts(rows)["text"]]
    return Dataset.from_dict(
        {
            "tokens": tokens,
            "tags": [[(n + len(word)) % 4 for word in row] for n, row in enumerate(tokens)],
        }
    )


def nearest_pair(dataset):
    model = data.nearest_text(dataset.rename_column("premise", "text"))
    return lambda inputs: model([first for first, _ in inputs])


def nearest_picture(dataset):
    def flat(pictures):
        return [np.ravel(picture) for picture in pictures]

    model = KNeighborsClassifier(1).fit(flat(dataset["image"]), dataset["label"][:])
    return lambda pictures: model.predict(flat(pictures))


def document_model(dataset):
    return data.trigram_model(dataset["text"])


def from_texts(make):
    def dataset(rows):
        texts = zip(data.texts(rows)["text"], data.texts(rows, seed=1)["text"], strict=True)
        return Dataset.from_list([make(a, b, n) for n, (a, b) in enumerate(texts)])

    return dataset


def span_row(question, context, n):
    word = context.split()[n % 12]
    answers = {"text": [word], "answer_start": [context.index(word)]}
    return {"question": question, "context": context, "answers": answers}


def with_pictures(column, make):
    def dataset(rows):
        cells = [make(text, n) for n, text in enumerate(data.texts(rows)["text"])]
        return data.pictures(rows).remove_columns("label").add_column(column, cells)

    return dataset


def recording(n):
    soundfile.write(
        file := io.BytesIO(), np.random.default_rng(n).normal(0, 0.1, 800), 8000, format="WAV"
    )
    return {"bytes": file.getvalue(), "path": None}


def sound_losses(dataset):
    model = data.row_losses(dataset.select_columns("sentence"))
    return dip_hf.Losses(lambda rows: model.function([{"s": row["sentence"]} for row in rows]))


SCORED = {
    "preference": lambda a, b, n: {"prompt": a, "chosen": b, "rejected": b[::-1]},
    "judged reply": lambda a, b, n: {"prompt": a, "completion": b, "label": n % 2 == 0},
    "choice": lambda a, b, n: {
        "question": a,
        "choices": [f"{w}{k}" for k, w in enumerate(b.split()[:4])],
        "answer": n % 4,
    },
    "spans": span_row,
    "retrieval": lambda a, b, n: {"query": a, "passage": b},
    "rewriting": lambda a, b, n: {"text": a, "summary": b},
    "several labels": lambda a, b, n: {"text": a, "labels": sorted({n % 4, n // 4 % 4})},
}
CASES = {
    "text": Case(data.texts, lambda rows: data.bag_of_words(rows).predict, data.nearest_text),
    "pair": Case(pairs, pair_model, nearest_pair),
    "image": Case(
        data.pictures, lambda d: data.pixel_model(d["image"], d["label"][:]), nearest_picture
    ),
    "document": Case(data.corpus, document_model, document_model),
    "completion": Case(completions, completion_model, completion_model),
    "messages": Case(data.chats, chat_model, chat_model),
    "table": Case(tables, None, forest),
    "record": Case(
        from_texts(lambda a, b, n: {"items": a.split(), "more": [b]}), None, data.row_losses
    ),
    "captions": Case(with_pictures("caption", lambda text, n: text), None, data.row_losses),
    "boxes": Case(
        with_pictures(
            "objects", lambda _, n: {"bbox": [[n % 9, n % 7, 3 + n % 4, 6]], "category": [n % 5]}
        ),
        None,
        data.row_losses,
    ),
    "sounds": Case(
        from_texts(lambda a, b, n: {"audio": recording(n), "sentence": a}), None, sound_losses
    ),
    "tags": Case(tagged_tokens, None, data.row_losses),
    **{name: Case(from_texts(make), None, data.row_losses) for name, make in SCORED.items()},
}
