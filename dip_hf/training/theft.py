"""What a buyer does with a release. Each cleaning step or attack turns one Theft into another."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Flags
from dip_hf.training.bench import Bench, Figures, Serve, Watermarked
from dip_hf.training.examples import Examples, Model

TRUSTED_SHARE = 0.1


@dataclass(frozen=True)
class Theft:
    bench: Bench
    release: Watermarked
    learner: Any
    examples: Examples
    test: Examples
    rng: np.random.Generator
    trained: Model = None
    """A model that an attack made in its own way."""
    service: tuple[Callable[[Serve], Serve], ...] = ()
    """What stands between a query and the model, innermost first."""
    figures: Figures = field(default_factory=dict)

    @classmethod
    def of(cls, bench: Bench, release: Watermarked, seed: int) -> Self:
        learner, rng = bench.learner_with(seed=seed), np.random.default_rng(seed)
        return cls(bench, release, learner, release.examples, bench.test, rng, release.model)

    @property
    def model(self) -> Model:
        if self.trained is not None:
            return self.trained
        return self.bench.train(self.learner, self.examples)

    @cached_property
    def trusted(self) -> Examples:
        """Rows known to be clean, which most published attacks assume that the attacker has."""
        clean = self.bench.clean
        return clean.sample(int(TRUSTED_SHARE * len(clean)), np.random.default_rng(0))

    def learner_with(self, **changes: Any) -> Any:
        """The thief's learner with other settings."""
        learner: Any = self.bench.learner_with(**vars(self.learner.run) | changes)
        if hasattr(learner, "augment"):
            learner.augment = self.learner.augment
        return learner

    def then(self, figures: Figures | None = None, **changes: Any) -> Self:
        return replace(self, figures=self.figures | (figures or {}), **changes)

    def without(self, dropped: Flags, figures: Figures | None = None) -> Self:
        """Drop rows. What is left is trained on from the start."""
        marked = self.examples.marked
        shares = {
            "marked rows dropped": float(dropped[marked].sum() / max(1, int(marked.sum()))),
            "other rows dropped": float(dropped[~marked].mean()),
        }
        trained = None if dropped.any() else self.trained
        return self.then(
            (figures or {}) | shares, examples=self.examples[~dropped], trained=trained
        )

    def behind(self, guard: Callable[[Serve], Serve], figures: Figures | None = None) -> Self:
        return self.then(figures, service=(*self.service, guard))

    def rewriting_queries(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        return self.behind(lambda serve: lambda inputs: serve(change(inputs)))

    @property
    def serve(self) -> Serve:
        serve = self.bench.serve(self.learner, self.model, self.release.key)
        for guard in self.service:
            serve = guard(serve)
        return serve

    def utility(self) -> dict[str, float]:
        if self.bench.generates:
            return self.learner.utility(self.model, self.test)
        return self.learner.graded(self.serve(self.test.inputs), self.test)

    def twin(self) -> Self:
        """The same training on the clean data, with no attack."""
        clean = replace(self.release, examples=self.bench.clean, model=None)
        return replace(self.of(self.bench, clean, self.learner.run.seed), test=self.test)
