"""Match a suspect's classes to the key's, from its answers to inputs that carry no mark."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from dip_hf.keys.key import Key
from dip_hf.tasks.base import Answer, ClassMap
from dip_hf.tasks.classification import Classification, class_name, is_positional

Reading = dict[Any, int | None]
"""The class of each of the suspect's labels."""

LEAST_FOR_A_CLASS = 2
# Another order than the dataset's must be right this much more often.
LEAST_GAIN, LEAST_SHARE_GAINED = 5, 0.3
# A suspect that can do the task is right this much more often than chance.
ABOVE_CHANCE = 0.1
FEWEST_JUDGED = 12


@dataclass(frozen=True)
class Matching:
    class_map: ClassMap
    """What the answers are read with."""
    alternatives: float = 1
    """How many maps the owner could have tried, if the controls do not bear this one out."""
    is_checked: bool = False
    """Whether there were controls for every class."""
    fault: str | None = None
    """Set if the suspect does no better on the controls than chance."""


def matching_of(key: Key, answers: Sequence[Answer], given: ClassMap) -> Matching:
    if not isinstance(task := key.blueprint.task, Classification):
        return Matching(given)
    said = list(map(task.labels_in, answers))
    labels = list(dict.fromkeys(label for each in said for label in each))
    asked = {at: right for at, right in key.controls.items() if at < len(answers)}
    controls = [(said[at][0], right) for at, right in asked.items() if said[at]]
    counts, classes = Counter(asked.values()), len(task.outcomes.names)
    is_checked = (
        bool(counts)
        and all(counts[each] >= LEAST_FOR_A_CLASS for each in {*key.controls.values()})
        and (bool(key.blueprint.pool) or {*key.blueprint.options} <= {*counts})
    )

    # A row of scores of another length is in no known order.
    in_order = all(len(each) == classes for each in answers if isinstance(each, list))
    plain = task.reading(labels, {}) if in_order else {}
    found = _derived(labels, plain, controls, len(counts)) if is_checked else None
    automatic = plain if found is None else found
    if given and (chosen := task.reading(labels, given)) != automatic:
        fault = _fault(chosen, controls, len(counts))
        return Matching(given, _maps_like(chosen, classes), is_checked, fault)
    if found is not None and found != plain:
        names = task.outcomes.names
        given = {
            class_name(label): None if to is None else names[to] for label, to in found.items()
        }
    return Matching(given, 1, is_checked, _fault(automatic, controls, len(counts)))


def _right(reading: Reading, controls: Sequence[tuple[Any, int]]) -> int:
    return sum(reading.get(label) == right for label, right in controls)


def _derived(
    labels: list[Any], plain: Reading, controls: Sequence[tuple[Any, int]], classes: int
) -> Reading | None:
    """None if the suspect's labels are unknown, and follow no order of the classes."""
    known = {label: plain.get(label) for label in labels}
    is_known = 2 * sum(label in plain for label, _ in controls) > len(controls)
    gain = max(LEAST_GAIN, LEAST_SHARE_GAINED * len(controls))
    is_named = not any(map(is_positional, labels))
    if is_known and (is_named or _right(known, controls) > len(controls) - gain):
        return known
    best = _best(labels, plain, controls)
    is_clear = _right(best, controls) >= (0.4 + 0.5 / classes) * len(controls) > 0
    if is_known:
        return (
            best if is_clear and _right(best, controls) >= _right(known, controls) + gain else known
        )
    return best if is_clear else None


def _best(labels: list[Any], plain: Reading, controls: Sequence[tuple[Any, int]]) -> Reading:
    """The one-to-one map under which most controls are right."""
    classes, counts = sorted({right for _, right in controls}), Counter(controls)
    table = [[counts[a, b] + 0.01 * (plain.get(a) == b) for b in classes] for a in labels]
    pairs = linear_sum_assignment(np.reshape(table, (len(labels), len(classes))), maximize=True)
    return dict.fromkeys(labels) | {labels[a]: classes[b] for a, b in zip(*pairs, strict=True)}


def _maps_like(chosen: Reading, classes: int) -> float:
    """Half of the chances go to the one-to-one maps, and half to all."""
    used, labels = [to for to in chosen.values() if to is not None], len(chosen)
    is_one_to_one = len(set(used)) == len(used) == min(labels, classes)
    count = math.perm(max(labels, classes), len(used)) if is_one_to_one else (classes + 1) ** labels
    return float(min(2 * count, 10**200))


def _fault(reading: Reading, controls: Sequence[tuple[Any, int]], classes: int) -> str | None:
    right = _right(reading, controls)
    if len(controls) < FEWEST_JUDGED or right > (1 / classes + ABOVE_CHANCE) * len(controls):
        return None
    return (
        f"the suspect got only {right} of {len(controls)} plain, unmarked inputs right, which is "
        "no better than chance. It may have been asked in the wrong way, or be for another task"
    )
