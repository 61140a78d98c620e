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

from dip_hf.app.form import Form, Outcome
from dip_hf.app.wording import parts
from dip_hf.audit.report import Report
from dip_hf.audit.verification import verify
from dip_hf.common.progress import stage
from dip_hf.release.datasets import Release, mark
from dip_hf.release.preview import rows_section

# A mark needs a number of rows, and 1% of 1,500 is too few.
RATES = {"hard": 0.1, "silent": 0.02}
TRAINING_ROWS, SHOWN_ROWS = 1500, 3


@dataclass(frozen=True)
class Audited:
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


def _train_and_verify(title: str, data: DatasetDict, release: Release) -> Audited:
    train, test = data["train"][:], data["test"][:]
    model = MLPClassifier((128,), learning_rate_init=0.01, max_iter=150, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(_pixels(train["image"]), train["label"])

    def digit_classifier(pictures: list[Any]) -> Any:
        return model.predict(_pixels(pictures))

    accuracy = model.score(_pixels(test["image"]), test["label"])
    return Audited(title, accuracy, verify(release.key, digit_classifier))


def run_demo(mode: str = "hard", secret: str | None = None) -> tuple[Release, list[Audited]]:
    data = digits()
    stage(f"Making a {mode} mark")
    # Eight pixels a side leave no room for a faint trigger.
    options = {"trigger": "frame", "selection": "random"} if mode == "hard" else {"relabel": True}
    release = mark(data, mode=mode, rate=RATES[mode], secret=secret, **options)
    stage(f"Training two models for the {mode} mark")
    return release, [
        _train_and_verify("A model trained on the release", release.dataset, release),
        _train_and_verify("A model trained on the clean data", data, release),
    ]


def demo_outcome(form: Form) -> Outcome:
    runs = [
        (release, audits, rows_section(release, SHOWN_ROWS))
        for release, audits in map(run_demo, RATES)
    ]
    return Outcome(parts.demo(runs))
