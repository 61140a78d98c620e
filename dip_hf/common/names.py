"""The fixed choices. This module imports nothing, so that `dip-hf --help` can list them."""

from typing import Literal

TaskName = Literal["classification", "regression", "generation"]
Mode = Literal["hard", "soft"]
Medium = Literal["text", "image"]
