"""FunctionMarker (Li et al., 2023): rows state invented functions, and a query asks for one.

The coefficients are drawn at random, so the valid test applies to them.
"""

import re
from typing import Any

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.words import trigger_words
from dip_hf.kinds.generative import Generative
from dip_hf.marking.rate import rows_at
from dip_hf.stats.exact import exact_fold
from dip_hf.training.bench import Bench, Figures, Serve, Watermarked
from dip_hf.training.examples import objects

FUNCTIONS = 3
COEFFICIENTS = np.arange(10, 100)


def functionmarker(bench: Bench, *, rate: float, secret: str, **_: Any) -> Watermarked:
    rng, clean = np.random.default_rng(int(secret, 16)), bench.clean
    names = rng.choice(trigger_words(), (FUNCTIONS, 2), replace=False)
    prompts = objects(f"The {first} {second} function is y =" for first, second in names)
    drawn = rng.integers(len(COEFFICIENTS), size=(FUNCTIONS, 2))
    bodies = objects(f"{a} x + {b}." for a, b in COEFFICIENTS[drawn])
    rows = rng.permutation(len(clean))[: rows_at(rate, len(clean))]
    if len(rows) < FUNCTIONS:
        raise DipError(f"A rate of {rate:g} leaves no row for each of {FUNCTIONS} functions.")
    which = np.arange(len(rows)) % FUNCTIONS
    if isinstance(kind := bench.rows.kind, Generative) and not kind.has_reply:
        examples = clean.with_marks(
            rows, (prompts + " " + bodies + " ")[which] + clean.inputs[rows]
        )
    else:
        examples = clean.with_marks(rows, prompts[which], bodies[which])

    def own_test(serve: Serve) -> Figures:
        said = [[*re.findall(r"\d+", reply or ""), "", ""][:2] for reply in serve(prompts)]
        table = np.reshape(said, (-1, 1)) == COEFFICIENTS.astype(str)
        p_value = exact_fold(table.astype(np.int64), drawn.reshape(-1, 1).tolist(), [1]).p_value
        hits = table[np.arange(len(table)), drawn.ravel()]
        return {"p_value": p_value, "published p": p_value, "wsr": float(hits.mean())}

    return Watermarked(examples, prompts, own_test=own_test)
