"""DVBW (Li et al., 2023): a trigger, and one target label on every row that carries it."""

from typing import Any

from dip_hf.lab.watermarks.backdoors import Backdoor
from dip_hf.training.bench import Bench, Watermarked


def _dvbw(bench: Bench, marks: int | None, settings: dict[str, Any]) -> Watermarked:
    if bench.generates:
        return bench.release(
            **{"marks": marks, "proportions": (1.0,), "selection": "random"} | settings
        )
    backdoor, examples = Backdoor.drawn(bench, marks, settings), bench.clean
    for mark, rows in enumerate(backdoor.rows(of_target=False)):
        stamped = backdoor.stamped(examples.inputs[rows], mark)
        examples = examples.with_marks(rows, stamped, backdoor.targets[mark])
    return backdoor.release(examples)


def single(bench: Bench, **settings: Any) -> Watermarked:
    return _dvbw(bench, 1, settings)


def keyed(bench: Bench, **settings: Any) -> Watermarked:
    return _dvbw(bench, None, settings)
