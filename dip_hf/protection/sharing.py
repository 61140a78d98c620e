"""The feature-sharing loss. docs/extraction.md gives the reasoning."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer

from dip_hf.common.words import any_words
from dip_hf.media import images
from dip_hf.training.examples import Examples, Inputs, as_pictures, objects

Describe = Callable[[NDArray[Any]], Any]

FITTED_ROWS = 10_000
SIDE, COMPONENTS = 32, 100
EXAGGERATION = 1.0
LEAST_ROWS_OF_WORD = 0.001
# In logits: the true class's lead, a mark's lift, and the most noise that it adds to task inputs.
LEAD, LIFT, MOST_NOISE = 3.5, 11.0, 0.6


def _thumbnails(inputs: Inputs) -> NDArray[np.float32]:
    if inputs.dtype == object or inputs.shape[1] > SIDE:
        inputs = np.array([images.to_rgb(p).resize((SIDE, SIDE)) for p in as_pictures(inputs)])
    return inputs.reshape(len(inputs), -1).astype(np.float32) / np.float32(255)


def _words(text: Any) -> list[str]:
    return any_words(text if isinstance(text, str) else " ".join(text))


def shared_features(sample: Inputs) -> Describe:
    """Features in which task inputs vary, and which any network finds easy to read."""
    if isinstance(sample[0], str | tuple):
        least = max(2, int(LEAST_ROWS_OF_WORD * len(sample)))
        return CountVectorizer(analyzer=_words, binary=True, min_df=least).fit(sample).transform
    pixels = _thumbnails(sample)
    axes = PCA(min(COMPONENTS, *pixels.shape), random_state=0).fit(pixels)
    spread = np.sqrt(axes.explained_variance_ + 1e-4)
    return lambda inputs: axes.transform(_thumbnails(inputs)) / spread


def exaggerated(sample: Inputs, count: int, rng: np.random.Generator) -> list[Image.Image]:
    """Pictures that lie far out along the shared features, each in a direction of its own."""
    pixels = _thumbnails(objects(as_pictures(sample)))
    axes = PCA(min(COMPONENTS, *pixels.shape), random_state=0).fit(pixels)
    fields = rng.normal(size=(count, len(axes.components_))) @ axes.components_
    drawn = np.clip(axes.mean_ + EXAGGERATION * fields / fields.std(axis=1, keepdims=True), 0, 1)
    return [Image.fromarray((255 * each).astype(np.uint8).reshape(SIDE, SIDE, 3)) for each in drawn]


def shared_targets(
    task: Examples, carried: list[NDArray[Any]], targets: list[int], classes: int
) -> NDArray[np.float32]:
    """Soft labels for the task rows. `carried` holds each mark's watermark inputs."""
    sample = task.sample(FITTED_ROWS, np.random.default_rng(0)).inputs
    describe = shared_features(sample)

    def mean_of(inputs: Inputs) -> NDArray[np.float64]:
        return np.ravel(describe(inputs).mean(axis=0))

    usual = mean_of(sample)
    shifts = np.array([mean_of(inputs) - usual for inputs in carried])
    # The smallest linear map that takes each mark's mean features to a lift of its target.
    weights = np.linalg.pinv(shifts, rcond=0.02) @ (LIFT * (np.eye(classes)[targets] - 1 / classes))
    parts = np.array_split(task.inputs, len(task) // FITTED_ROWS + 1)
    lifts = np.concatenate([describe(part) @ weights for part in parts]) - usual @ weights
    lifts *= min(1, MOST_NOISE / max(lifts[:, sorted(set(targets))].std(), 1e-9))
    lifts[np.arange(len(task)), task.labels] += LEAD + np.log(classes / 10) * (classes > 10)
    return softmax(lifts, axis=1).astype(np.float32)
