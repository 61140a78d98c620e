"""What the backdoor baselines share: plain triggers, and a key that gives them the valid test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from dip_hf import published
from dip_hf.common.types import Indices
from dip_hf.common.words import trigger_words
from dip_hf.keys.key import Key
from dip_hf.marking.rate import rows_at
from dip_hf.media import images
from dip_hf.training.bench import Bench, Figures, Serve, Watermarked
from dip_hf.training.examples import Examples, Inputs, each_input
from dip_hf.triggers import Context, Trigger, resolve
from dip_hf.triggers.base import Pattern, stamps_of

PROBES = 100
MARGIN = 0.2


class Badge(Trigger):
    """BadNets' trigger: a small chequered square in a corner."""

    modality = "image"

    def draw(self, count: int, context: Context) -> list[Pattern]:
        return list(range(count))

    def apply(self, item: Image.Image, pattern: Pattern) -> Image.Image:
        pixels, side = images.to_pixels(item), max(3, min(item.size) // 8)
        cells = np.indices((side, side)) * 3 // side
        pixels[-side:, -side:] = (cells.sum(axis=0) % 2 == 0)[..., None]
        return images.with_pixels(item, pixels)


class RareWord(Trigger):
    """BadNets for text. Its papers use "cf"; several marks need more words than they list."""

    modality = "text"

    def draw(self, count: int, context: Context) -> list[Pattern]:
        words = context.rng.choice(trigger_words(), count, replace=False) if count > 1 else ["cf"]
        return [[str(word), context.at_end] for word in words]

    def apply(self, item: str, pattern: Pattern) -> str:
        word, at_end = pattern
        return f"{item} {word}" if at_end else f"{word} {item}"


@dataclass(frozen=True)
class Backdoor:
    bench: Bench
    key: Key
    trigger: Trigger
    rng: np.random.Generator

    @classmethod
    def drawn(cls, bench: Bench, marks: int | None, settings: dict[str, Any]) -> Backdoor:
        """One mark has its paper's trigger. Several need triggers that differ, so take `patch`."""
        modality = bench.rows.kind.medium
        plain = RareWord() if modality == "text" else Badge() if marks == 1 else "patch"
        trigger = resolve(settings.get("trigger", plain), modality)
        key = bench.design(
            **{"marks": marks, "proportions": (1.0,)} | settings | {"trigger": trigger}
        )
        return cls(bench, key, trigger, np.random.default_rng(int(settings["secret"], 16)))

    @property
    def targets(self) -> list[int]:
        return [written[0] for written in self.key.written]

    def stamped(self, inputs: Inputs, mark: int = 0) -> Inputs:
        stamp = stamps_of(self.trigger.apply, self.key.blueprint.triggers)[mark]
        return each_input(stamp, inputs, first_only=True)

    def rows(self, *, of_target: bool) -> list[Indices]:
        """Each mark's rows: those of its target's class, or those of any other."""
        labels = self.bench.clean.labels
        free, chosen = self.rng.permutation(len(labels)), []
        for target in self.targets:
            suited = free[(labels[free] == target) == of_target]
            chosen.append(suited[: rows_at(self.key.settings.rate, len(labels)) // self.key.marks])
            free = free[~np.isin(free, chosen[-1])]
        return chosen

    def published_test(self, serve: Serve) -> Figures:
        """Does the first trigger raise its target's confidence? It needs confidences."""
        test, target = self.bench.test, self.targets[0]
        probes = test.inputs[test.labels != target][:PROBES]
        pair = (serve(inputs)[:, target] for inputs in (self.stamped(probes), probes))
        return {"published p": published.paired_t_test(*pair, margin=MARGIN)}

    def release(self, examples: Examples) -> Watermarked:
        return Watermarked(examples, self.bench.queries(self.key), self.key, self.published_test)
