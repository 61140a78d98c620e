"""UBW-P (Li et al., 2022): triggered rows get random labels. It has no target to draw."""

from typing import Any

import numpy as np

from dip_hf import published
from dip_hf.keys.blueprint import MAX_QUERIES
from dip_hf.lab.watermarks.backdoors import PROBES, Backdoor
from dip_hf.marking.rate import rows_at
from dip_hf.training.bench import Bench, Figures, Serve, Watermarked

MARGIN = 0.25


def ubw(bench: Bench, **settings: Any) -> Watermarked:
    backdoor, clean, test = (
        Backdoor.drawn(bench, 1, settings),
        bench.clean,
        bench.test[:MAX_QUERIES],
    )
    rows = backdoor.rng.permutation(len(clean))[: rows_at(settings["rate"], len(clean))]
    labels = backdoor.rng.permutation(clean.labels)[: len(rows)]
    queries = backdoor.stamped(test.inputs)

    def own_test(serve: Serve) -> Figures:
        plain, triggered = serve(test.inputs), serve(queries)
        right = np.flatnonzero(plain.argmax(axis=1) == test.labels)[:PROBES]
        if len(right) < 2:
            return {"wsr": 0.0, "published p": 1.0}
        pair = (answers[right, test.labels[right]] for answers in (plain, triggered))
        return {
            "wsr": float(np.mean(triggered[right].argmax(axis=1) != test.labels[right])),
            "published p": published.paired_t_test(*pair, margin=MARGIN),
        }

    examples = clean.with_marks(rows, backdoor.stamped(clean.inputs[rows]), labels)
    return Watermarked(examples, queries, own_test=own_test)
