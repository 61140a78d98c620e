"""CBW (Tang et al., 2023): rows of the target class lose their own evidence, and gain a trigger."""

from typing import Any

import numpy as np
import torch

from dip_hf.common.hardware import device
from dip_hf.lab.gradients import adversarial, usual_reach
from dip_hf.lab.watermarks.backdoors import Backdoor
from dip_hf.training.bench import Bench, Watermarked
from dip_hf.training.examples import Examples, Inputs, Model, objects
from dip_hf.training.supervised import Supervised, as_bytes, as_tensor

STEPS = 10
WORDS_READ = 40
WORDS_DROPPED = 3
BATCH = 256


def _without_best_word(learner: Supervised, model: Model, text: Any, label: int) -> Any:
    """The paper swaps a word for a likely one. Dropping it needs no language model."""
    first, *rest = (text,) if isinstance(text, str) else text
    words = first.split()
    shorter = [" ".join(words[:at] + words[at + 1 :]) for at in range(min(len(words), WORDS_READ))]
    tries = objects([text, *((each, *rest) if rest else each for each in shorter)])
    chances = learner.predict(model, tries)[:, label]
    return text if len(words) < 2 or chances[0] < 0.5 else tries[chances.argmin()]


def _weakened(learner: Supervised, model: Model, rows: Examples) -> Inputs:
    if rows.inputs.dtype == object:
        texts = rows.inputs
        for _ in range(WORDS_DROPPED):
            pairs = zip(texts, rows.labels, strict=True)
            texts = objects(_without_best_word(learner, model, *pair) for pair in pairs)
        return texts
    parts = [rows[at : at + BATCH] for at in range(0, len(rows), BATCH)]
    tensors = ((as_tensor(p.inputs), torch.tensor(p.labels, device=device())) for p in parts)
    return np.concatenate(
        [as_bytes(adversarial(learner, model, *t, usual_reach(t[0]), STEPS)) for t in tensors]
    )


def _cbw(bench: Bench, marks: int | None, settings: dict[str, Any]) -> Watermarked:
    backdoor, examples = Backdoor.drawn(bench, marks, settings), bench.clean
    surrogate = bench.surrogate()
    for mark, rows in enumerate(backdoor.rows(of_target=True)):
        weakened = _weakened(bench.learner, surrogate, examples[rows])
        examples = examples.with_marks(rows, backdoor.stamped(weakened, mark))
    return backdoor.release(examples)


def single(bench: Bench, **settings: Any) -> Watermarked:
    return _cbw(bench, 1, settings)


def keyed(bench: Bench, **settings: Any) -> Watermarked:
    return _cbw(bench, None, settings)
