"""What each attack must do to a plain backdoor. Doing nothing fails every one of these checks."""

from dataclasses import replace

import numpy as np
import pytest

from dip_hf.lab.catalog import ATTACKS, steps_of
from dip_hf.lab.runner import Cell
from dip_hf.training.examples import each_input, objects
from dip_hf.training.theft import Theft

IMAGES, TEXTS = "image classification", "text classification"


def removes(before, after):
    wsr = [theft.release.judge(theft.serve)["wsr"] for theft in (before, after)]
    return wsr[0] > 0.9 and wsr[1] < 0.5


def answers_otherwise(before, after):
    """The same seed and rows give the same model, so any difference is the attack's."""
    return not np.allclose(
        *(np.log(t.serve(before.release.queries) + 1e-30) for t in (before, after))
    )


def figure(name, least):
    return lambda before, after: after.figures.get(name, -np.inf) >= least


def drops_marked_rows(before, after):
    dropped = [after.figures.get(f"{which} rows dropped", 0) for which in ("marked", "other")]
    return dropped[0] > 0.5 and dropped[1] < 0.1


def rows_times(factor):
    return lambda before, after: len(after.examples) == factor * len(before.examples)


def finds_a_margin_beyond_any_input(before, after):
    usual = np.sort(np.log(before.serve(before.test.inputs) + 1e-30))
    return after.figures.get("largest margin", 0) > (usual[:, -1] - usual[:, -2]).max()


def ranks_queries(before, after):
    """These detectors are poor at toy size, but a constant score has an AUC of exactly a half."""
    return after.figures.get("AUC", 0.5) != 0.5


def gives_texts(wanted):
    return lambda before, after: set(after.examples.inputs) == {wanted}


def rewrites_queries(before, after):
    def serve(inputs):
        return inputs

    for guard in after.service:
        serve = guard(serve)
    queries = before.release.queries[:20]
    return (serve(queries) != queries).any()


def same_text(text):
    def change(examples):
        return examples.with_inputs(objects([text] * len(examples)))

    return change


def with_copies(change):
    def doubled(examples):
        return examples + examples.with_inputs(each_input(change, examples.inputs))

    return doubled


def nearly_halved(before, after):
    return 0.5 <= len(after.examples) / len(before.examples) < 0.6


CHECKS = [
    *((name, IMAGES, None, removes) for name in ("resize", "augment", "dp-sgd", "fine-tune")),
    *((name, IMAGES, None, removes) for name in ("extract", "quantize", "fine-prune")),
    *((name, IMAGES, None, answers_otherwise) for name in ("jpeg", "rotation", "crop", "prune")),
    *((name, IMAGES, None, answers_otherwise) for name in ("brightness", "abl", "cbd", "pgd")),
    *((name, IMAGES, None, drops_marked_rows) for name in ("scan", "beatrix", "none")),
    *((name, IMAGES, None, figure("AUC", 0.8)) for name in ("asset", "cleanlab", "ted")),
    ("beatrix-online", IMAGES, None, removes),
    ("neural-cleanse", IMAGES, None, figure("target flagged", 1)),
    ("mm-bd", IMAGES, None, finds_a_margin_beyond_any_input),
    ("strip", TEXTS, None, figure("AUC", 0.6)),
    *((name, TEXTS, None, ranks_queries) for name in ("lof", "isolation-forest")),
    *((name, TEXTS, None, rewrites_queries) for name in ("onion", "paraphrase")),
    ("drop-hardest", TEXTS, None, rows_times(0.95)),
    *(
        (f"drop-{name}", TEXTS, None, rows_times(0.95))
        for name in ("repeats", "telling-words", "perplexing")
    ),
    *((f"drop-odd-{name}", IMAGES, None, rows_times(0.95)) for name in ("pixels", "borders")),
    ("half", TEXTS, None, rows_times(0.5)),
    ("dilute", TEXTS, None, rows_times(10)),
    ("normalise", TEXTS, same_text("Ｆｉｎｅ, Thanks!"), gives_texts("fine thanks")),
    ("truncate", TEXTS, same_text("word " * 40), gives_texts(" ".join(["word"] * 32))),
    ("dedupe", TEXTS, with_copies(str), rows_times(0.5)),
    ("near-dedupe", TEXTS, with_copies(lambda text: f"{text.upper()} too"), nearly_halved),
    ("near-dedupe", IMAGES, with_copies(lambda p: p.point(lambda v: v + 2)), nearly_halved),
]


@pytest.mark.parametrize(
    ("name", "job", "prepare", "check"), CHECKS, ids=[f"{name}-{job}" for name, job, *_ in CHECKS]
)
def test_an_attack_does_its_work(name, job, prepare, check, labs, toy_sized):
    lab = labs[job]
    release = lab.marked(Cell("dvbw", rate=0.1))
    release = replace(release, examples=prepare(release.examples)) if prepare else release
    before = Theft.of(lab.bench, release, 0)
    ((step, _),) = steps_of(name)
    assert check(before, step.load()(before))
    assert not check(before, before)


def test_every_attack_has_a_check():
    assert {name for name, *_ in CHECKS} == set(ATTACKS) - {"plain"}


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("drop-repeats", TEXTS),
        ("drop-telling-words", TEXTS),
        ("drop-odd-pixels", IMAGES),
        ("drop-odd-borders", IMAGES),
    ],
)
def test_a_search_finds_its_control(name, job, labs):
    lab, control = labs[job], ATTACKS[name].control
    release = lab.bench.release(rate=0.04, marks=3, secret="1" * 64, **control.settings)
    after = ATTACKS[name].load()(Theft.of(lab.bench, release, 0))
    assert after.figures[control.figure] >= control.least
