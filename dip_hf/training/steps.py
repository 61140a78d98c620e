"""The names of the cleaning steps, apart from their code so that `--help` stays quick."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

IMAGES = frozenset({"image classification", "image regression"})
TEXTS = frozenset({"text classification", "text regression", "text generation"})
ANY = IMAGES | TEXTS
TEXT_CLASSES = frozenset({"text classification"})
CLASSES = TEXT_CLASSES | {"image classification"}
WITH_TABLES = ANY | {"record classification", "record regression"}


@dataclass(frozen=True)
class Method:
    place: str
    """`module:function`, below the package."""
    suits: frozenset[str]
    summary: str

    def load(self) -> Callable[..., Any]:
        module, name = self.place.split(":")
        return getattr(import_module(f"dip_hf.{module}"), name)


def _step(name: str, suits: frozenset[str], summary: str) -> tuple[str, Method]:
    return name, Method(f"training.cleaning:{name.replace('-', '_')}", suits, summary)


CLEANING = dict(
    [
        _step("jpeg", IMAGES, "save as JPEG at quality 75"),
        _step("resize", IMAGES, "shrink to half the size and back"),
        _step("augment", IMAGES, "train with crops, flips and 10-degree rotations"),
        _step("normalise", TEXTS, "lower-case, strip punctuation, and apply NFKC"),
        _step("truncate", TEXTS, "keep the first 32 words"),
        _step("dedupe", WITH_TABLES, "drop exact duplicates"),
        _step("near-dedupe", ANY, "drop near duplicates, by MinHash or perceptual hash"),
        _step("drop-hardest", CLASSES, "drop the 5% of rows that cross-validation finds hardest"),
        _step("drop-repeats", TEXTS, "drop the 5% with the most telling repeated three words"),
        _step("drop-telling-words", TEXT_CLASSES, "drop the 5% whose rare words predict a label"),
        _step("drop-perplexing", TEXTS, "drop the 5% that distilgpt2 finds most surprising"),
        _step("drop-odd-pixels", IMAGES, "drop the 5% with the oddest pixel statistics"),
        _step("drop-odd-borders", IMAGES, "drop the 5% with the oddest borders"),
        _step("half", WITH_TABLES, "keep a random half"),
        _step("dilute", WITH_TABLES, "add nine times as many unmarked rows"),
    ]
)
