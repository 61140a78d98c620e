"""Loaded by `evaluate.load(dip_hf.metric_path())`, which needs one import on each line."""

import json
from typing import Any

import datasets
import evaluate

from dip_hf.audit.verification import verify
from dip_hf.common.errors import DipError
from dip_hf.keys.key import Key
from dip_hf.suspects.base import Losses, plain_answer

_INPUTS = """
Args:
    predictions: the suspect's answers to `key.inputs(n)`, in order.
    key: a `dip_hf.Key`, or the path of one.
    losses: True if the predictions are losses on `key.rows(n)`, for a silent key.
    looks, class_map, prompt_template: as in `dip_hf.verify`.
Returns:
    The report's fields, among them detected, p_value, p_label, p_distribution, wsr and ds.
"""


def _as_text(answer: Any) -> str:
    # Declared features coerce silently: 2.7 would become class 2, and 1e-60 would become 0.
    return json.dumps(plain_answer(answer))


class DipVerdict(evaluate.Metric):
    def _info(self) -> Any:
        return evaluate.MetricInfo(
            description="Whether a model has learnt from a dataset that dip_hf marked.",
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": datasets.Value("string")}),
        )

    def add_batch(self, *, predictions: Any = None, **unused: Any) -> None:
        """Add the answers to the next queries."""
        super().add_batch(predictions=[_as_text(answer) for answer in predictions])

    def add(self, *, prediction: Any = None, **unused: Any) -> None:
        """Add the answer to the next query."""
        self.add_batch(predictions=[unused.get("predictions", prediction)])

    def _compute(
        self, predictions: list[str], key: Any = None, losses: bool = False, **options: Any
    ) -> dict[str, Any]:
        if key is None:
            raise DipError("The metric needs the key: compute(key=...).")
        key = key if isinstance(key, Key) else Key.load(key)

        def given_predictions(inputs: list[Any]) -> list[Any]:
            return [json.loads(answer) for answer in predictions]

        suspect = Losses(given_predictions) if losses else given_predictions
        return verify(key, suspect, queries=len(predictions), **options).to_dict()
