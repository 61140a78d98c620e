"""Triggers made of what task inputs are made of, since a copy learns nothing else."""

from collections import Counter

import numpy as np
from PIL import Image
from scipy.linalg import qr

from dip_hf.common.errors import DipError
from dip_hf.common.types import Item
from dip_hf.common.words import any_words
from dip_hf.media import images
from dip_hf.protection.sharing import exaggerated, shared_features
from dip_hf.training.examples import Inputs, objects
from dip_hf.triggers import Context, OodImages, Trigger
from dip_hf.triggers.base import Pattern


class Phrase(Trigger):
    """A leading phrase of the corpus's own words: not rare, and too uncommon to meet by chance."""

    modality = "text"
    WORDS = 8
    COMMONEST = 0.005

    def draw(self, count: int, context: Context) -> list[Pattern]:
        seen = Counter(word for text in context.samples for word in dict.fromkeys(any_words(text)))
        ranked = [word for word, _ in seen.most_common()]
        common = sum(rows > self.COMMONEST * len(context.samples) for rows in seen.values())
        wanted = count * self.WORDS
        if len(ranked) < wanted:
            raise DipError(f"{count} marks need {wanted} different words in the texts.")
        start = min(common, len(ranked) - wanted)
        words = context.rng.permutation(ranked[start : start + 3 * wanted])[:wanted]
        return [" ".join(each) for each in words.reshape(count, -1)]

    def apply(self, item: str, pattern: Pattern) -> str:
        return f"{pattern}. {item}"


class Blends(Trigger):
    """Pictures made of the task's own main axes, at many times their usual strength."""

    modality = "image"

    def __init__(self, sample: Inputs) -> None:
        self.sample = sample

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return list(map(images.as_base64, exaggerated(self.sample, count, context.rng)))

    def apply(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        return OodImages().apply(item, pattern)


class Strongest(Trigger):
    """Of many patterns of another trigger, those whose shifts of the shared features are largest
    and most unlike. They add the least noise to task inputs."""

    CARRIERS = 16

    def __init__(self, trigger: Trigger, candidates: int, sample: Inputs) -> None:
        self.modality = trigger.modality
        self.trigger, self.candidates, self.sample = trigger, candidates, sample

    def draw(self, count: int, context: Context) -> list[Pattern]:
        patterns = self.trigger.draw(max(count, self.candidates), context)
        describe, carriers = shared_features(self.sample), self.sample[: self.CARRIERS]
        shifts = [
            np.ravel(describe(objects(self.apply(item, each) for item in carriers)).mean(axis=0))
            for each in patterns
        ] - np.ravel(describe(self.sample).mean(axis=0))
        *_, order = qr(shifts.T, mode="r", pivoting=True)
        return [patterns[place] for place in order[:count]]

    def apply(self, item: Item, pattern: Pattern) -> Item:
        return self.trigger.apply(item, pattern)


class Spot(Trigger):
    """A square of `size` pixels, each black or white, at a place of the mark's own."""

    modality = "image"
    STEPS = frozendict(
        {"middle": (0.15, 0.29, 0.43, 0.57, 0.71, 0.85), "corner": (0, 0.04, 0.08, 0.92, 0.96, 1)}
    )

    def __init__(self, size: int = 4, place: str = "middle") -> None:
        if size < 1 or place not in self.STEPS:
            raise DipError("A spot has a size of 1 or more, and its place is middle or corner.")
        self.size, self.place = size, place

    def draw(self, count: int, context: Context) -> list[Pattern]:
        steps = self.STEPS[self.place]
        places = np.resize(
            context.rng.permutation([(y, x) for y in steps for x in steps]), (count, 2)
        )
        tiles = context.rng.integers(2, size=(count, self.size, self.size))
        tiles[:, 0, 0] = 1
        return [{"at": a.tolist(), "tile": t.tolist()} for a, t in zip(places, tiles, strict=True)]

    def apply(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels = images.to_pixels(item)
        tile = np.array(pattern["tile"])[: item.height, : item.width, None]
        top, left = np.rint(np.subtract(pixels.shape, tile.shape)[:2] * pattern["at"]).astype(int)
        pixels[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        return images.with_pixels(item, pixels)
