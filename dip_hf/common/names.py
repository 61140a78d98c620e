"""The fixed choices. This module imports nothing, so that `dip-hf --help` can list them."""

from typing import Literal

TaskName = Literal["classification", "regression", "generation", "other"]
Mode = Literal["hard", "soft", "silent"]
Medium = Literal["text", "image", "record"]

LABELLED_TASKS = ("classification", "regression")
VERSION = "0.2.0"
