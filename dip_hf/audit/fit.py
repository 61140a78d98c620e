"""How well answers fit the rows of a pool. Higher is better, and nothing here sees a coin."""

from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np

from dip_hf.common.errors import DipError
from dip_hf.common.types import Indices, Scores
from dip_hf.common.words import any_words
from dip_hf.keys.key import Key
from dip_hf.keys.pool import Pool, PoolQuery, PoolRow
from dip_hf.media.reasoning import parted
from dip_hf.media.tokens import TOKEN
from dip_hf.stats.base import Answered
from dip_hf.tasks.base import NO_GROUP, Answer, ClassMap

LEAST_CHANCE = 1e-30
# Of a retrieved row, this many words are looked for.
WORDS_COMPARED = 60
# The share of a model's own entropy that its loss is expected to follow.
ENTROPY_WEIGHT = 0.7

Fits = dict[str, Scores]
"""For each measure, a score for each answer. NaN is a failed query, or one of another measure."""


def read_pool(
    key: Key, pool: Pool, answers: Sequence[Answer], losses: bool, class_map: ClassMap
) -> Answered:
    answers = answers[: len(pool.rows)] if pool.controls else answers
    rows, task = np.arange(len(answers)), key.blueprint.task
    if losses and pool.reorders:
        rows, fits = rows % len(pool.rows), _order_fits(answers, len(pool.rows))
    elif losses:
        fits = {"loss": -np.array(list(map(_loss, answers)))}
    elif key.settings.task == "generation":
        queries = list(islice(pool.queries(key.kind, task), len(answers)))
        rows, fits = np.array([query.row for query in queries]), _text_fits(queries, answers, pool)
    elif key.settings.task == "regression":
        labels = [row.cells[str(key.kind.label)] for row in pool.rows[: len(answers)]]
        fits = {"error": -np.abs(task.read(answers, {})[:, 0] - np.array(labels, np.float64))}
    else:
        chances = task.read(answers, class_map)
        fits = _class_fits(chances, pool.rows[: len(answers)])
    return answered_of(fits, rows, key.blueprint.group)


def answered_of(fits: Fits, rows: Indices, group: int) -> Answered:
    """`rows` has the pool row of each answer."""
    scores = np.column_stack(list(fits.values()))
    known = ~np.isnan(scores).all(axis=1)
    return Answered(scores[known], rows[known] // group, rows[known] % group, tuple(fits))


def _order_fits(answers: Sequence[Answer], count: int) -> Fits:
    """How much lower the loss is in an item's own order than in its other. Both answers get it."""
    losses = {"loss": [a.get("loss") if isinstance(a, dict) else _loss(a) for a in answers]}
    losses["answer"] = [a.get("last") if isinstance(a, dict) else None for a in answers]
    fits = {}
    for name, found in losses.items():
        own, other = np.array([*found, *[None] * (2 * count - len(found))], float).reshape(2, -1)
        fits[name] = np.tile(other - own, 2)[: len(answers)]
    return fits


def _loss(answer: Answer) -> float:
    """A local model also gives the loss that it expected, which shows how hard the row is."""
    if isinstance(answer, dict) and answer.keys() >= {"loss", "entropy"}:
        return answer["loss"] - ENTROPY_WEIGHT * answer["entropy"]
    if isinstance(answer, list | dict):
        raise DipError("A loss must be one number for each row.")
    try:
        loss = np.nan if answer is None else float(answer)
    except ValueError, OverflowError:
        raise DipError(f"A loss must be a number, not {str(answer)[:40]!r}.") from None
    return loss if abs(loss) < 1e100 else np.nan


def _class_fits(chances: Scores, rows: Sequence[PoolRow]) -> Fits:
    """The row's own class against its other label, or else against the best of the rest."""
    classes, failed = np.arange(chances.shape[1]), np.isnan(chances[:, 0])
    labels, others = np.array([(row.label, row.other_label) for row in rows]).T[:, :, None]
    rivals = np.where(others == NO_GROUP, classes != labels, classes == others)
    own, rival = (np.where(some, chances, 0).max(axis=1) for some in (classes == labels, rivals))
    best = chances.max(axis=1)
    fits = {"label": np.where(failed, np.nan, 1.0 * (own == best) - (rival == best))}
    if np.any((chances > 0) & (chances < 1)):
        fits["confidence"] = np.log(own + LEAST_CHANCE) - np.log(rival + LEAST_CHANCE)
    return fits


def _text_fits(queries: Sequence[PoolQuery], answers: Sequence[Answer], pool: Pool) -> Fits:
    fits = {name: np.full(len(answers), np.nan) for name in ("reply", "next word")}
    for at, (query, answer) in enumerate(zip(queries, answers, strict=True)):
        if isinstance(answer, list | dict):
            raise DipError("A silent key needs generated text for each input, or else losses.")
        if answer is None:
            continue
        asked = query.request.input
        prompt = asked if isinstance(asked, str) else asked[-1]["content"]
        # Some models repeat the prompt first.
        reply = str(answer).removeprefix(prompt)
        if at < len(pool.rows):
            fits["reply"][at] = _overlap(reply, parted(query.truth)[1], prompt)
        else:
            fits["next word"][at] = _goes_on_alike(reply, query.truth)
    return fits


def _overlap(reply: str, truth: str, prompt: str) -> float:
    """The shares of a row's words, and of its pairs of words, that a reply adds to the prompt."""
    said, wanted, given = any_words(reply), any_words(truth)[:WORDS_COMPARED], any_words(prompt)
    share = 0.0
    for parts in (list, pairwise):
        new = set(parts(wanted)) - set(parts(given))
        share += len(new.intersection(parts(said))) / max(1, len(new))
    return share


def _goes_on_alike(reply: str, truth: str) -> bool:
    """A reply of a token or two may end inside the word."""
    said, wanted = (TOKEN.search(text[:100].lower()) for text in (reply, truth))
    if not (said and wanted):
        return False
    cut_short = said.end() == len(reply) and len(said[0]) > 1
    return said[0] == wanted[0] or (cut_short and wanted[0].startswith(said[0]))
