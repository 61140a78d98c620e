"""A random forest, which stands in for the models of tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from dip_hf.tasks.requests import Input
from dip_hf.training.examples import Examples, Inputs, Model
from dip_hf.training.predictor import Predictor

MOST_CATEGORIES = 200


class ForestLearner(Predictor):
    def build(self, examples: Examples) -> Model:
        forest = RandomForestRegressor if self.regresses else RandomForestClassifier
        words = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, max_categories=MOST_CATEGORIES
        )
        numbers = make_column_transformer(
            (words, make_column_selector(dtype_exclude="number")), remainder="passthrough"
        )
        return make_pipeline(numbers, forest(random_state=self.run.seed, n_jobs=-1))

    def _frame(self, inputs: Sequence[Input] | Inputs) -> pd.DataFrame:
        return pd.DataFrame(list(inputs), columns=list(self.kind.content))

    def fit(self, model: Model, examples: Examples) -> None:
        model.fit(self._frame(examples.inputs), examples.labels)

    def predict(self, model: Model, inputs: Sequence[Input] | Inputs) -> NDArray[np.float32]:
        if self.regresses:
            return model.predict(self._frame(inputs))
        chances = np.zeros((len(inputs), self.outputs), np.float32)
        chances[:, model.classes_] = model.predict_proba(self._frame(inputs))
        return chances
