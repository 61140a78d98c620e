"""Options are classes."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dip_hf.common.errors import DipError, Remedy
from dip_hf.common.types import Cell, Indices, Scores
from dip_hf.tasks.base import NO_GROUP, Answer, ClassMap, Outcomes, Task, as_probabilities

MAX_CLASSES = 50_000
MISSING = ("", "-1", "nan", "n/a", "na", "null", "?")
MOST_MISSING = 0.05


def class_name(value: Any) -> str:
    """`1`, `1.0`, `"01"` and `" 1 "` name the same class."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    name = str(value).strip()
    whole = re.fullmatch(r"([-+]?[0-9]{1,18})(\.0+)?", name)
    return str(int(whole[1])) if whole else name


@lru_cache(maxsize=4096, typed=True)
def folded(value: Any) -> str:
    """Spellings that a person would read as one class become equal."""
    name = class_name(class_name(value).removeprefix("__label__"))
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def is_positional(answer: Answer) -> bool:
    """Whether an answer gives a class by its place in some order, and not by its name."""
    if isinstance(answer, str | dict):
        return str(next(iter(answer), "") if isinstance(answer, dict) else answer).startswith(
            "LABEL_"
        )
    return answer is not None


@lru_cache(maxsize=4)
def _positions(count: int) -> tuple[str, ...]:
    return tuple(f"LABEL_{place}" for place in range(count))


def check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise DipError(f"The label column has over {MAX_CLASSES:,} classes. Is it the label?")


def _missing(counts: Sequence[Mapping[str, Cell]], names: Collection[str]) -> Sequence[str]:
    """The usual spellings of "no label", unless one of them seems to be a class here."""
    words = [each for each in counts if folded(each["values"]) in set(MISSING) - {"", "-1"}]
    total = sum(each["counts"] for each in counts)
    if common := [each["values"] for each in words if each["counts"] > MOST_MISSING * total]:
        raise DipError(
            f"Many rows have the label {common[0]!r}.",
            Remedy("unlabelled", [common[0]], "If that means no label, give {}."),
            Remedy("unlabelled", [], "If it is a class, give {}."),
        )
    # A scale from -n to n has -1 as a class.
    numbers = {int(name) for name in names if re.fullmatch(r"-?\d{1,9}", name)}
    is_scale = numbers == {-number for number in numbers}
    return [word for word in MISSING if word != "-1" or not is_scale]


class Classification(Task):
    @classmethod
    def find_outcomes(
        cls,
        labels: pa.ChunkedArray | None,
        names: Sequence[str],
        unlabelled: Sequence[str] | None = None,
    ) -> Outcomes:
        if names:
            values = tuple((index,) for index in range(len(names)))
            return Outcomes(names=tuple(names), values=values, edges=())
        counts = sorted(pc.value_counts(labels).to_pylist(), key=lambda item: -item["counts"])
        check_classes(len(counts))
        # The commonest spelling stands for its class.
        spelling: dict[str, Any] = {}
        for item in counts:
            if item["values"] is not None:
                spelling.setdefault(folded(item["values"]), item["values"])
        unlabelled = _missing(counts, spelling.keys()) if unlabelled is None else unlabelled
        missing = {"", *map(folded, unlabelled)}
        found = [value for name, value in spelling.items() if name not in missing]
        found = sorted(value.strip() if isinstance(value, str) else value for value in found)
        return Outcomes(
            names=tuple(map(class_name, found)), values=tuple((v,) for v in found), edges=()
        )

    @cached_property
    def _by_value(self) -> dict[str, int]:
        return {folded(values[0]): index for index, values in enumerate(self.outcomes.values)}

    @cached_property
    def _by_name(self) -> dict[str, int]:
        names = list(enumerate(self.outcomes.names))
        return {folded(name): index for index, name in names} | {n: i for i, n in names}

    def groups(self, labels: pa.ChunkedArray) -> Indices:
        distinct = pc.unique(labels)
        known = self._by_name | self._by_value
        lookup = [known.get(folded(value), NO_GROUP) for value in distinct.to_pylist()]
        return np.array(lookup, np.int64)[pc.index_in(labels, distinct).to_numpy()]

    def read(self, answers: Sequence[Answer], class_map: ClassMap) -> Scores:
        mapping = {folded(theirs): ours for theirs, ours in class_map.items()}
        rows = np.full((len(answers), len(self.outcomes.names)), np.nan)
        unknown: set[str] = set()
        # The last column takes what is mapped to nothing. Most answers list the same labels.
        nowhere, places = len(self.outcomes.names), dict[tuple[Any, ...], Indices]()

        def place_of(label: Any) -> int:
            try:
                index = self._index(label, mapping)
            except KeyError:
                unknown.add(class_name(label)[:40])
                return nowhere
            return nowhere if index is None else index

        for row, answer in zip(rows, answers, strict=True):
            if answer is None or (isinstance(answer, str) and not answer.strip()):
                continue
            labels, confidences = self._labelled(answer, mapping)
            if self.mode == "hard":
                labels, confidences = (labels[int(np.argmax(confidences))],), [1]
            # With its type, since True, 1 and 1.0 are equal as keys.
            if (known := (type(labels[0]), *labels)) not in places:
                places[known] = np.array(list(map(place_of, labels)))
            row[:] = np.bincount(places[known], confidences, nowhere + 1)[:nowhere]
        if unknown:
            raise DipError(
                f"The suspect answers {sorted(unknown)[:8]}, but the key's classes are "
                f"{list(self.outcomes.names[:20])}.",
                Remedy("class_map", {"THEIRS": "OURS"}, "Say which is which, as in {}."),
                Remedy("prompt_template", "{text}", "If it answers in sentences, give {}."),
            )
        return rows

    def labels_in(self, answer: Answer) -> list[Any]:
        """The suspect's own labels that count in an answer, the likeliest first."""
        if answer is None or (isinstance(answer, str) and not answer.strip()):
            return []
        if not isinstance(answer, list | dict):
            return [answer]
        labels = _positions(len(answer)) if isinstance(answer, list) else list(answer)
        scores = answer if isinstance(answer, list) else list(answer.values())
        order = np.argsort(np.negative(scores), kind="stable")
        return [labels[at] for at in order[: 1 if self.mode == "hard" else None].tolist()]

    def reading(self, labels: Iterable[Any], class_map: ClassMap) -> dict[Any, int | None]:
        """The class that each label stands for. An unknown one is left out."""
        mapping, found = {folded(theirs): ours for theirs, ours in class_map.items()}, {}
        for label in labels:
            with suppress(KeyError):
                found[label] = self._index(label, mapping)
        return found

    def _labelled(self, answer: Answer, mapping: ClassMap) -> tuple[Sequence[Any], Any]:
        if isinstance(answer, dict) and (len(answer) > 1 or self.mode != "soft"):
            return list(answer), as_probabilities(list(answer.values()))
        if isinstance(answer, list):
            if len(answer) != len(self.outcomes.names) and not mapping:
                raise DipError(
                    f"The suspect gives {len(answer)} scores for each input, but the key has "
                    f"{len(self.outcomes.names)} classes.",
                    Remedy(
                        "class_map",
                        {"LABEL_0": self.outcomes.names[0]},
                        "Map LABEL_0, LABEL_1, ... to them, as in {}.",
                    ),
                )
            return _positions(len(answer)), as_probabilities(answer)
        if self.mode == "soft":
            raise DipError(
                "A soft-mode key needs a confidence for each class, and the suspect gives labels "
                "only: soft marks leave the label as it was. Use a route that returns scores."
            )
        return [answer], [1.0]

    def _index(self, label: Any, mapping: ClassMap) -> int | None:
        """None stands for a class that the user mapped to nothing."""
        name = class_name(label)
        position = re.fullmatch(r"(label_)?(\d+)", folded(name))
        for alias in (
            folded(name),
            *((position[2], f"label_{position[2]}") if position else ()),
        ):
            if alias in mapping:
                ours = mapping[alias]
                return None if ours is None else self._by_name[folded(ours)]
        # A number is a label value, as in the dataset; text is a name first.
        tables = (self._by_name, self._by_value)
        for table in tables if isinstance(label, str) else reversed(tables):
            for spelling in (name, folded(name)):
                if spelling in table:
                    return table[spelling]
        if isinstance(label, bool):
            return self._index(int(label), mapping)
        # With classes 1 to 5, a bare 0 shows that the suspect counts in another way.
        numbered = any(value.lstrip("-").isdigit() for value in self._by_value)
        if (
            position
            and int(position[2]) < len(self.outcomes.names)
            and (position[1] or not numbered)
        ):
            return int(position[2])
        raise KeyError(name)
