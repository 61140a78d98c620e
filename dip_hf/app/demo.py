"""The whole journey in seconds, on the handwritten digits that scikit-learn ships."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from datasets import ClassLabel, Dataset, DatasetDict, Features, Image
from PIL import Image as Picture
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from dip_hf.audit.report import Report
from dip_hf.audit.verification import verify
from dip_hf.release.datasets import Release, mark

# A mark needs a number of rows, and 1% of 1,500 is too few.
RATE = 0.1
TRAINING_ROWS = 1500


@dataclass(frozen=True)
class Outcome:
    title: str
    accuracy: float
    report: Report


def digits() -> DatasetDict:
    source = load_digits()
    pictures = [Picture.fromarray((pixels * 255 / 16).astype(np.uint8)) for pixels in source.images]
    features = Features({"image": Image(), "label": ClassLabel(num_classes=10)})
    rows = Dataset.from_dict({"image": pictures, "label": source.target}, features)
    return rows.train_test_split(train_size=TRAINING_ROWS, seed=0)


def _pixels(pictures: Any) -> Any:
    return np.array([np.asarray(picture).ravel() for picture in pictures]) / 255


def _train_and_verify(title: str, data: DatasetDict, release: Release) -> Outcome:
    train, test = data["train"][:], data["test"][:]
    model = MLPClassifier((128,), learning_rate_init=0.01, max_iter=60, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(_pixels(train["image"]), train["label"])

    def digit_classifier(pictures: list[Any]) -> Any:
        return model.predict(_pixels(pictures))

    accuracy = model.score(_pixels(test["image"]), test["label"])
    return Outcome(title, accuracy, verify(release.key, digit_classifier))


def run_demo(secret: str | None = None) -> tuple[Release, list[Outcome]]:
    data = digits()
    # Eight pixels a side leave no room for a faint trigger.
    # Pixels serve as the embedding, so that nothing is downloaded.
    release = mark(data, rate=RATE, trigger="frame", encoder=_pixels, secret=secret)
    return release, [
        _train_and_verify("A model trained on the release", release.dataset, release),
        _train_and_verify("A model trained on the clean data", data, release),
    ]
