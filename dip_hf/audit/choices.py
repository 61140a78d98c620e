"""The price of what an owner chooses after the commitment.

Each way to audit gets a share of the false-alarm rate, and its p-value is divided by that share.
The shares of all ways add up to 1, so trying every one gains nothing.
"""

import math
from dataclasses import dataclass

from dip_hf.audit.classes import Matching
from dip_hf.audit.transcript import Transcript
from dip_hf.keys.key import Key
from dip_hf.stats.base import Answered

USUAL_COUNT, ROUND_COUNT, ANY_COUNT = 0.9, 0.08, 0.02
ROUND_COUNTS = (20, 40, 50, 60, 80, 100, 200)
MATCHED_CLASSES, GIVEN_CLASSES = 0.99, 0.01
# For a silent key: labels, numbers or next words; and each of the two richer kinds of evidence.
WEAKEST_EVIDENCE, OTHER_EVIDENCE = 0.8, 0.1
ADDED = "system prompt or body fields"
STOCK_TEMPLATES = (
    "{text}",
    "classify: {text}",
    "Topic of: {text}",
    "Topic of {text}:",
    "Which of {classes} fits? {text}",
    "Which of {classes} fits best? {text}",
    "{text}\n\nAnswer with one of: {classes}.",
    "{text}\n{text_pair}\n\nAnswer with one of: {classes}.",
    "{text}\n\nAnswer with a number.",
)


@dataclass(frozen=True)
class Choices:
    paid: dict[str, float]
    """The factors that the p-value includes, by what they are for."""
    unpaid: dict[str, float]
    """Those that it lacks. `check` asks for them, unless the checker accepts the choice."""

    @property
    def price(self) -> float:
        return math.prod(self.paid.values())


def choices_of(key: Key, told: Transcript, answered: Answered, matching: Matching) -> Choices:
    prices = {"query count": _of_count(key, told), "part": float(key.settings.parts)}
    prices["kind of evidence"] = _of_evidence(key, told, answered)
    unpaid: dict[str, float] = {}
    if matching.alternatives > 1:
        (prices if matching.is_checked else unpaid)["class map"] = (
            matching.alternatives / GIVEN_CLASSES
        )
    elif key.settings.task == "classification" and not told.losses:
        prices["class map"] = 1 / MATCHED_CLASSES
    if told.prompt_template is not None:
        known = {*STOCK_TEMPLATES, key.settings.prompt_template}
        prices["prompt template"] = len(STOCK_TEMPLATES) + 1.0
        # A map adds words that replies are searched for, and there is no end to those.
        if told.prompt_template not in known or told.class_map:
            unpaid["prompt template"] = math.inf
    if told.added:
        unpaid[ADDED] = math.inf
    prices = {name: price for name, price in prices.items() if price > 1}
    # Keys of formats 1 and 2 keep the p-values that they always gave.
    return Choices(prices, unpaid) if key.version > 2 else Choices({}, prices | unpaid)


def _asks_replies_alone(key: Key, told: Transcript) -> bool:
    pool = key.blueprint.pool
    alone = pool and len(told.answers) == len(pool.rows) < pool.query_count
    return bool(alone and key.settings.task == "generation" and not told.losses)


def _of_count(key: Key, told: Transcript) -> float:
    asked, held = len(told.answers), key.query_count(losses=told.losses)
    if asked == min(key.usual_queries, held) or _asks_replies_alone(key, told):
        return 1 / USUAL_COUNT
    return (
        (len(ROUND_COUNTS) + 1) / ROUND_COUNT
        if asked in (*ROUND_COUNTS, held)
        else held / ANY_COUNT
    )


def _of_evidence(key: Key, told: Transcript, answered: Answered) -> float:
    if key.blueprint.pool is None or key.settings.task == "other":
        return 1
    is_richer = told.losses or "confidence" in answered.measures or _asks_replies_alone(key, told)
    return 1 / (OTHER_EVIDENCE if is_richer else WEAKEST_EVIDENCE)
