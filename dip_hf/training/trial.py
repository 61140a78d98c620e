"""`trial`, apart from the training code so that a missing extra is named."""

from collections.abc import Sequence
from typing import Any

from dip_hf.common.errors import require_extra
from dip_hf.marking.options import Options
lazy from dip_hf.training.forecast import Forecast, forecast


def trial(
    dataset: Any, *, clean: Sequence[str] | None = None, model: str | None = None, **options: Any
) -> Forecast:
    """Forecast the evidence that a release would give. Nothing is written.

    Args:
        dataset: a Dataset, a DatasetDict or a path.
        clean: what the buyer does before training, in order, such as ["jpeg", "half"]. By
            default nothing, or "augment" for colour images.
        model: a network or pretrained model to train in place of the stand-in.
        options: the keywords of `mark`. Give `extend=key` to try a release that exists.
    """
    require_extra("train", "accelerate", "datasketch", "imagehash")

    return forecast(
        dataset, Options(**options), [clean] if isinstance(clean, str) else clean, model
    )
