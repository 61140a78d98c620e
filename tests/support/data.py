"""Small synthetic datasets, and simple models that learn from them."""

import io
import zlib

import numpy as np
from datasets import ClassLabel, Dataset, Features, Image, Value
from PIL import Image as Picture
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import dip_hf

NAMES = ["world", "sports", "business", "science"]


def secret(seed):
    return f"{seed + 0xABCDEF:064x}"


def mark(dataset, **options):
    options = {"selection": "random", "rate": 0.1, "secret": secret(0)} | options
    return dip_hf.mark(dataset, **options)


def sentences(labels, rng):
    def word(label):
        return f"topic{label}x{rng.integers(9)}" if rng.random() < 0.4 else f"w{rng.integers(300)}"

    return [" ".join(word(label) for _ in range(12)) for label in labels]


def texts(rows=1500, classes=4, seed=0, shares=None):
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, rows, p=shares)
    names = NAMES[:classes] if classes <= 4 else [f"class {n}" for n in range(classes)]
    features = Features({"text": Value("string"), "label": ClassLabel(names=names)})
    return Dataset.from_dict({"text": sentences(labels, rng), "label": labels}, features)


def scored_texts(rows=2000):
    source = texts(rows, classes=6)
    noise = np.random.default_rng(0).random(rows)
    return Dataset.from_dict({"text": source["text"][:], "label": source["label"][:] + noise})


def corpus(rows=800):
    return texts(rows).remove_columns("label")


def chats(rows=800):
    pairs = zip(texts(rows)["text"], texts(rows, seed=1)["text"], strict=True)
    turns = [
        [{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in pairs
    ]
    return Dataset.from_dict({"messages": turns})


def picture(label, rng, size=(16, 16)):
    pixels = rng.integers(60, 120, (size[1], size[0], 3), np.uint8)
    pixels[..., label % 3] += np.uint8(60 if label < 3 else 120)
    return Picture.fromarray(pixels)


def encoded(image, kind="PNG", **settings):
    buffer = io.BytesIO()
    image.save(buffer, kind, **settings)
    return buffer.getvalue()


def pictures(rows=800, classes=4):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    cells = [{"bytes": encoded(picture(label, rng)), "path": None} for label in labels]
    features = Features({"image": Image(), "label": ClassLabel(names=NAMES[:classes])})
    return Dataset.from_dict({"image": cells, "label": labels}, features)


def bag_of_words(dataset, regression=False):
    model = Ridge() if regression else LogisticRegression(C=10, max_iter=300)
    columns = dataset[:]
    return make_pipeline(TfidfVectorizer(), model).fit(columns["text"], columns["label"])


def pixel_model(images, labels):
    def flat(some):
        return np.array([np.ravel(image.convert("RGB").resize((16, 16))) for image in some]) / 255

    model = LogisticRegression(max_iter=500).fit(flat(images), labels)
    return lambda some: model.predict(flat(some))


def trigram_model(documents):
    """Continues a prompt with the word that most often followed its last two."""
    following = {}
    for words in map(str.split, documents):
        for first, second, third in zip(words, words[1:], words[2:], strict=False):
            following.setdefault((first, second), []).append(third)

    def next_words(prompt):
        text = prompt if isinstance(prompt, str) else prompt[-1]["content"]
        return following.get(tuple(text.split()[-2:]), ["the"])

    def generate(prompts):
        return [max(sorted(set(words)), key=words.count) for words in map(next_words, prompts)]

    generate.chances = lambda prompts: [
        {f" {w.strip('.')}": words.count(w) / len(words) for w in words}
        for words in map(next_words, prompts)
    ]
    return generate


def changed_rows(before, after):
    old, new = (dataset.with_format("arrow")[:].to_pylist() for dataset in (before, after))
    return [row for row, (a, b) in enumerate(zip(old, new, strict=True)) if a != b]


def silent(dataset, **options):
    return dip_hf.mark(dataset, **{"mode": "silent", "rate": 0.04, "secret": secret(0)} | options)


def noisy(dataset, share=0.15):
    """With some labels changed, which a model gets right only by remembering them."""
    rng, labels = np.random.default_rng(len(dataset)), np.array(dataset["label"][:])
    labels = np.where(rng.random(len(labels)) < share, rng.permutation(labels), labels)
    table = dataset.with_format("arrow")[:].drop_columns("label").append_column("label", [labels])
    return Dataset(table.select(dataset.column_names), dataset.info.copy(), fingerprint="0")


def nearest_text(dataset):
    """Gives the label of the nearest training row."""
    model = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1))
    return model.fit(dataset["text"][:], dataset["label"][:]).predict


def row_losses(dataset):
    """A model of any rows, whose loss is a little lower on those that it has seen."""

    def content(row):
        return repr([cell.tobytes() if hasattr(cell, "tobytes") else cell for cell in row.values()])

    seen = set(map(content, dataset))

    def losses(rows):
        return [
            zlib.crc32(text.encode()) / 2**32 - 0.7 * (text in seen) for text in map(content, rows)
        ]

    return dip_hf.Losses(losses)
