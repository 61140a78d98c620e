"""Train a small stand-in on the marked data, and forecast what an audit would show."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dip_hf.common.errors import DipError, raise_all
from dip_hf.data.opening import as_source
from dip_hf.kinds.generative import Generative
from dip_hf.marking.checks import mode_of
from dip_hf.marking.modes import design_for
from dip_hf.marking.options import Options
from dip_hf.marking.rate import HIGHEST_RATE
from dip_hf.training.bench import Bench, Watermarked
from dip_hf.training.examples import objects
from dip_hf.training.quick import MARGIN
from dip_hf.training.steps import CLEANING
from dip_hf.training.theft import Theft

MOST_RATES = 5
MOST_ROWS, MOST_MARKED = 70_000, 3_000
# A pretrained language model reads some 150 tokens a second on two cores.
LANGUAGE_MARKS, LANGUAGE_ROWS_PER_MARK, LANGUAGE_OTHER_ROWS = 2, 60, 100
LANGUAGE_PROMPT, LANGUAGE_TOKENS = 100, 52
LANGUAGE_POOL_MARKS, LANGUAGE_POOL_TOKENS = 20, 160


@dataclass(frozen=True)
class Attempt:
    rate: float
    marked_rows: int
    p_value: float
    wsr: float


@dataclass(frozen=True)
class Forecast:
    model: str
    cleaning: tuple[str, ...]
    goal: float
    """The p-value that counts as strong: a hundredth of the key's `alpha`."""
    attempts: tuple[Attempt, ...]
    """The rate that was asked for, and then each higher one that was tried."""
    utility: dict[str, float]
    twin_utility: dict[str, float]
    """The same training on the clean data. Both are empty for generation."""
    suggested_rate: float | None
    """None if the mark is strong, or if no rate would do."""

    @property
    def p_value(self) -> float:
        return self.attempts[0].p_value

    @property
    def strong(self) -> bool:
        return self.p_value <= self.goal

    def to_dict(self) -> dict[str, Any]:
        return {"strong": self.strong, "p_value": self.p_value, **asdict(self)}

    def __str__(self) -> str:
        cleaned = f", after {' and '.join(self.cleaning)}" if self.cleaning else ""
        lines = [
            f"{'Strong' if self.strong else 'Weak'}: a stand-in ({self.model}) that trained on the "
            f"marked data{cleaned} gives p = {self.p_value:.2g}. Strong is {self.goal:g} or less.",
            *(
                f"  Rate {each.rate:<8g}{each.marked_rows:,} marked rows, p = {each.p_value:.2g}, "
                f"success rate {each.wsr:.0%}"
                for each in self.attempts
            ),
            *(
                f"  {name.capitalize()}: {value:.2f}, and {self.twin_utility[name]:.2f} unmarked"
                for name, value in self.utility.items()
            ),
        ]
        if self.suggested_rate == self.attempts[-1].rate:
            lines.append(f"A rate of {self.suggested_rate:g} would do.")
        elif self.suggested_rate:
            lines.append(f"Try a rate of {self.suggested_rate:g}, which this trial did not train.")
        elif not self.strong:
            lines.append("No higher rate that was tried would do. Try another trigger or mode.")
        return "\n".join(lines)


def _affordable(bench: Bench, release: Watermarked) -> Watermarked:
    """Whole marks are left out, since what a mark needs is a number of rows."""
    marks, examples = release.marks, release.examples
    if release.key and release.key.blueprint.pool:
        if not bench.generates:
            return release
        shipped = examples[examples.marked][marks < LANGUAGE_POOL_MARKS]
        queries = release.queries[: release.key.blueprint.group * LANGUAGE_POOL_MARKS]
        return replace(release, examples=examples[~examples.marked] + shipped, queries=queries)
    if not bench.generates:
        kept = marks < max(1, (int(marks.max()) + 1) * MOST_MARKED // len(marks))
        return replace(
            release, examples=examples[~examples.marked] + examples[examples.marked][kept]
        )
    rng, marked = np.random.default_rng(0), examples[examples.marked]
    examples = examples[~examples.marked]
    for mark in range(LANGUAGE_MARKS):
        examples += marked[marks == mark].sample(LANGUAGE_ROWS_PER_MARK, rng)
    if isinstance(kind := bench.rows.kind, Generative) and kind.has_reply:
        examples = examples.with_inputs(objects(t[-LANGUAGE_PROMPT:] for t in examples.inputs))
    return replace(release, examples=examples)


def _attempt(bench: Bench, cleaning: Sequence[str], **changes: Any) -> tuple[Attempt, Theft]:
    release = bench.release(**changes)
    assert release.key is not None
    theft = _cleaned(Theft.of(bench, _affordable(bench, release), 0), cleaning)
    figures, rate = theft.release.judge(theft.serve), release.key.settings.rate
    rows = int(release.key.drawn.sum()) if release.key.blueprint.pool else len(release.marks)
    return Attempt(rate, rows, figures["p_value"], figures["wsr"]), theft


def _cleaned(theft: Theft, cleaning: Sequence[str]) -> Theft:
    for name in cleaning:
        theft = CLEANING[name].load()(theft)
    return theft


def _bench(dataset: Any, options: Options, cleaning: Sequence[str], model: str | None) -> Bench:
    if unknown := [name for name in cleaning if name not in CLEANING]:
        raise DipError(f"There is no cleaning step {unknown}. Choose from {', '.join(CLEANING)}.")
    source = as_source(dataset)
    if mode_of(options) is None:
        options = replace(options, mode=design_for(source, options).settings.mode)
    bench = Bench(source, options, model=model, most_rows=MOST_ROWS)
    job = bench.job
    raise_all([f"{n} does not apply to {job}." for n in cleaning if job not in CLEANING[n].suits])
    if bench.generates:
        tokens = LANGUAGE_POOL_TOKENS if bench.key.blueprint.pool else LANGUAGE_TOKENS
        bench.run = replace(bench.run, max_length=tokens)
        bench.chosen = np.random.default_rng(0).permutation(bench.chosen)[:LANGUAGE_OTHER_ROWS]
    return bench


def _has_photos(bench: Bench) -> bool:
    """Nearly everyone trains on those with flips and crops."""
    return bench.job.startswith("image") and not bench.learner.grey


def forecast(
    dataset: Any, options: Options, cleaning: Sequence[str] | None, model: str | None
) -> Forecast:
    is_unsaid, cleaning = cleaning is None, [step for step in cleaning or () if step]
    bench = _bench(dataset, options, cleaning, model)
    cleaning = ["augment"] if is_unsaid and _has_photos(bench) else cleaning
    first, theft = _attempt(bench, cleaning)
    assert theft.release.key is not None
    settings, attempts = theft.release.key.settings, [first]
    goal, suggested = settings.alpha / MARGIN, None
    if bench.generates:
        # Each further training would take minutes.
        enough = 2 * bench.rows.carrier.needs.enough_rows
        rate = float(f"{max(2 * first.rate, enough / len(bench.rows)):.2g}")
        suggested = min(rate, HIGHEST_RATE) if first.p_value > goal else None
        return Forecast(bench.run.model, tuple(cleaning), goal, (first,), {}, {}, suggested)

    names = ("task", "label_column", "mode", "clean_label", "relabel", "alpha")
    again = {name: getattr(settings, name) for name in names}
    again |= {"extend": None, "input_column": settings.input_columns}
    if settings.mode != "silent":
        trigger = options.trigger or settings.trigger
        again |= {"proportions": settings.proportions, "mu": settings.mu, "trigger": trigger}
    while attempts[-1].p_value > goal and len(attempts) < MOST_RATES:
        if attempts[-1].rate >= HIGHEST_RATE:
            break
        rate = min(2 * attempts[-1].rate, HIGHEST_RATE)
        attempts.append(_attempt(bench, cleaning, rate=rate, **again)[0])
        suggested = rate if attempts[-1].p_value <= goal else None
    utilities = theft.utility(), _cleaned(theft.twin(), cleaning).utility()
    return Forecast(bench.run.model, tuple(cleaning), goal, tuple(attempts), *utilities, suggested)
