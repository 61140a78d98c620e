"""Tasks own the options, the values that are written and the reading of answers."""

from dip_hf.tasks.base import Task
from dip_hf.tasks.classification import Classification
from dip_hf.tasks.generation import Generation
from dip_hf.tasks.other import Other
from dip_hf.tasks.regression import Regression

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "generation": Generation,
    "other": Other,
}
