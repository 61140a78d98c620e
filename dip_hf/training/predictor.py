"""What all learners of labelled rows share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dip_hf.common.types import Indices
from dip_hf.data.rows import Rows
from dip_hf.tasks.requests import Input
from dip_hf.training.examples import Examples, Inputs, Model
from dip_hf.training.learner import Learner

READING_BATCH = 1000


class Predictor(Learner):
    @abstractmethod
    def predict(self, model: Model, inputs: Sequence[Input] | Inputs) -> NDArray[np.float32]:
        """A row of probabilities, or a number, for each input."""

    @property
    def regresses(self) -> bool:
        return self.kind.task == "regression"

    @property
    def outputs(self) -> int:
        return 1 if self.regresses else len(self.task.outcomes.names)

    def examples(self, rows: Rows, chosen: Indices) -> Examples:
        label = rows.table[self.kind.label]
        labels = label.to_numpy() if self.regresses else self.task.groups(label)
        # In parts, so that few whole images are held at a time.
        parts = [
            self.prepare(rows.inputs(part))
            for part in np.array_split(chosen, len(chosen) // READING_BATCH + 1)
        ]
        return Examples.of(np.concatenate(parts), labels[chosen])

    def suspect(self, model: Model) -> Any:
        def trained_model(inputs: list[Any]) -> Any:
            return self.predict(model, inputs)

        return trained_model

    def utility(self, model: Model, examples: Examples) -> dict[str, float]:
        return self.graded(self.predict(model, examples.inputs), examples)

    def graded(self, answers: NDArray[Any], examples: Examples) -> dict[str, float]:
        if self.regresses:
            return {"mean absolute error": float(np.abs(answers - examples.labels).mean())}
        return {"accuracy": float((answers.argmax(axis=1) == examples.labels).mean() * 100)}
