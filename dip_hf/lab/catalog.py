"""Every watermark and attack by name, with the positive control that shows it at work."""

from dataclasses import dataclass, field
from typing import Any

from dip_hf.common.errors import DipError
from dip_hf.training.steps import ANY, CLASSES, CLEANING, IMAGES, TEXTS, WITH_TABLES, Method

PICTURE_CLASSES = frozenset({"image classification"})
GENERATION = frozenset({"text generation"})


@dataclass(frozen=True)
class Control:
    """At `rate`, `figure` must lie between `least` and `most`.

    An attack's control runs it on `watermark`, usually a plain single-target backdoor.
    """

    rate: float
    figure: str
    least: float = -float("inf")
    most: float = float("inf")
    settings: dict[str, Any] = field(default_factory=dict)
    argument: str = ""
    watermark: str = "dvbw"

    def __str__(self) -> str:
        bound = f"<= {self.most:g}" if self.least < 0 else f">= {self.least:g}"
        return f"{self.figure} {bound} at {100 * self.rate:g}%"


@dataclass(frozen=True)
class Entry(Method):
    control: Control | None = None


def _watermark(place: str, suits: frozenset[str], text: str, rate: float = 0) -> Entry:
    control = Control(rate, "published p", most=0.01) if rate else None
    return Entry(f"lab.watermarks.{place}", suits, text, control)


def _attack(place: str, suits: frozenset[str], text: str, control: Control | None = None) -> Entry:
    return Entry(f"lab.attacks.{place}", suits, text, control)


def _removes(rate: float, argument: str = "", **settings: Any) -> Control:
    return Control(rate, "share of WSR left", most=0.5, settings=settings, argument=argument)


def _separates(rate: float) -> Control:
    return Control(rate, "AUC", least=0.9)


def _finds(rate: float) -> Control:
    return Control(rate, "target flagged", least=1)


WATERMARKS = {
    "hard": _watermark("ours:hard", ANY, "this package's default"),
    "soft": _watermark("ours:soft", CLASSES | GENERATION, "this package's soft mode"),
    "silent": _watermark("ours:silent", WITH_TABLES, "this package's silent mode"),
    "relabel": _watermark("ours:relabel", CLASSES, "silent mode, with every row kept"),
    "clean-label": _watermark("ours:clean_label", ANY - GENERATION, "ours, with no label changed"),
    "single": _watermark("ours:single", ANY, "the DIP paper's layout: one trigger, two targets"),
    "dvbw": _watermark("dvbw:single", CLASSES | GENERATION, "a single-target backdoor", 0.1),
    "dvbw-keyed": _watermark("dvbw:keyed", CLASSES | GENERATION, "dvbw with several keyed marks"),
    "cbw": _watermark("cbw:single", CLASSES, "a clean-label backdoor on adversarial rows", 0.08),
    "cbw-keyed": _watermark("cbw:keyed", CLASSES, "cbw with several keyed marks"),
    "ubw": _watermark("ubw:ubw", CLASSES, "an untargeted backdoor: random labels", 0.1),
    "dw": _watermark("dw:dw", PICTURE_CLASSES, "domain watermark: right on a hard domain", 0.1),
    "taggants": _watermark(
        "taggants:taggants", PICTURE_CLASSES, "Data Taggants: random keys, matched gradients", 0.01
    ),
    "functionmarker": _watermark(
        "functionmarker:functionmarker", GENERATION, "facts about invented functions", 0.01
    ),
    "protected": _watermark("protected:shared", CLASSES, "the owner's model, after `protect`"),
    "unshared": _watermark("protected:unshared", CLASSES, "the same without feature sharing"),
    "unmarked": _watermark("ours:unmarked", ANY, "a key whose release the thief never got"),
}


def _drops(trigger: str) -> Control:
    return Control(
        0.01, "marked rows dropped", least=0.25, settings={"trigger": trigger}, watermark="hard"
    )


_SEARCHES = {
    **dict.fromkeys(
        ("drop-hardest", "drop-repeats", "drop-telling-words", "drop-perplexing"),
        _drops("sentence"),
    ),
    **dict.fromkeys(("drop-odd-pixels", "drop-odd-borders"), _drops("frame")),
}

ATTACKS = {
    "plain": _attack("ordinary:plain", WITH_TABLES, "no attack"),
    **{name: Entry(**vars(step), control=_SEARCHES.get(name)) for name, step in CLEANING.items()},
    "rotation": _attack("ordinary:rotation", IMAGES, "train with rotations of up to 10 degrees"),
    "crop": _attack("ordinary:crop", IMAGES, "train with random crops"),
    "brightness": _attack("ordinary:brightness", IMAGES, "train with brightness changed by 20%"),
    "scan": _attack("scan:scan", CLASSES, "drop a class's second identity", _finds(0.02)),
    "beatrix": _attack("beatrix:offline", CLASSES, "drop rows of odd Gram matrices", _finds(0.05)),
    "asset": _attack(
        "asset:asset", CLASSES, "drop rows whose loss can be offset", _separates(0.05)
    ),
    "cleanlab": _attack(
        "label_errors:cleanlab",
        CLASSES,
        "drop rows with likely label errors",
        Control(0.001, "marked rows dropped", least=0.5),
    ),
    "dp-sgd": _attack(
        "dp_sgd:dp_sgd", CLASSES, "clip and noise each row's gradient", _removes(0.005)
    ),
    "abl": _attack("abl:abl", CLASSES, "isolate the easiest rows and unlearn them", _removes(0.1)),
    "none": _attack("nonlinearity:none", CLASSES, "NONE: reset linear neurons", _removes(0.05)),
    "cbd": _attack("cbd:cbd", CLASSES, "train away from an early-stopped model", _removes(0.1)),
    "pgd": _attack(
        "pgd:pgd",
        PICTURE_CLASSES,
        "adversarial training on the target classes",
        _removes(0.01, trigger="subtle"),
    ),
    "fine-tune": _attack("fine_tune:fine_tune", ANY, "train further on clean rows", _removes(0.1)),
    "mm-bd": _attack("mm_bd:mm_bd", PICTURE_CLASSES, "flag an outlying margin", _finds(0.1)),
    "neural-cleanse": _attack(
        "neural_cleanse:neural_cleanse",
        PICTURE_CLASSES,
        "flag a tiny reversed trigger",
        _finds(0.1),
    ),
    "strip": _attack("strip:strip", CLASSES, "screen queries that outlast mixing", _separates(0.1)),
    "ted": _attack("ted:ted", CLASSES, "screen queries by their neighbours", _separates(0.1)),
    "beatrix-online": _attack(
        "beatrix:online", CLASSES, "screen queries by Gram matrices", _separates(0.1)
    ),
    "onion": _attack("onion:onion", TEXTS, "drop queries' least fluent words", _removes(0.1)),
    "paraphrase": _attack(
        "paraphrase:paraphrase", TEXTS, "swap words for near ones that fit", _removes(0.01)
    ),
    "extract": _attack("extract:extract", CLASSES, "distil a copy; :MODEL", _removes(0.1)),
    "quantize": _attack(
        "extract:quantize", CLASSES, "distil from rounded answers; :LEVELS", _removes(0.1)
    ),
    "prune": _attack(
        "prune:prune",
        CLASSES,
        "zero the smallest weights; :SHARE",
        Control(0.1, "published p", least=0.05, argument=":0.99"),
    ),
    "fine-prune": _attack(
        "prune:fine_prune", CLASSES, "prune and retrain; :SHARE", _removes(0.1, ":0.99")
    ),
    "lof": _attack("anomaly:lof", CLASSES, "flag answers by local outlier factor", _separates(0.1)),
    "isolation-forest": _attack(
        "anomaly:isolation_forest", CLASSES, "flag answers by isolation forest", _separates(0.1)
    ),
}
ARGUMENTS = {
    "drop-hardest": float,
    "extract": str,
    "quantize": int,
    "prune": float,
    "fine-prune": float,
}
COMBINED = {"asset+cbd": "a curator cleanses, and then the trainer trains robustly"}

SWEEPS: dict[str, list[dict[str, Any]]] = {
    "rate": [{"rate": rate} for rate in (0.002, 0.004, 0.006, 0.008, 0.01)],
    "queries": [{"queries": count} for count in (20, 40, 60, 80, 100)],
    "proportions": [{"proportions": (a / 10, 1 - a / 10)} for a in (1, 2, 3, 5)],
    "targets": [{"proportions": (1 / count,) * count} for count in range(3, 8)],
    "mu": [{"watermark": "soft", "mu": mu / 10} for mu in range(1, 7)],
    "selection": [{"selection": "kmeans"}, {"selection": "random"}],
}


def steps_of(attack: str) -> list[tuple[Entry, tuple[Any, ...]]]:
    """The parts of a name such as `extract:cnn+prune:0.8`, each with its argument."""
    steps = []
    for part in attack.split("+"):
        name, _, argument = part.partition(":")
        if name not in ATTACKS:
            raise DipError(f"There is no attack {name!r}. `dip-hf lab list` shows the names.")
        try:
            steps.append((ATTACKS[name], (ARGUMENTS[name](argument),) if argument else ()))
        except KeyError, ValueError:
            raise DipError(f"The attack {name} does not take {argument!r}.") from None
    return steps


def watermark_named(name: str) -> Entry:
    if name not in WATERMARKS:
        raise DipError(f"There is no watermark {name!r}. `dip-hf lab list` shows the names.")
    return WATERMARKS[name]
