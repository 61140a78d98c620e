"""Run cells of the matrix. Each is saved as it ends, so an interrupted run resumes."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from datasets import DatasetDict

from dip_hf import __version__
from dip_hf.common.errors import DipError
from dip_hf.data.loaded import Loaded
from dip_hf.data.source import Source
from dip_hf.lab.catalog import ATTACKS, GENERATION, SWEEPS, WATERMARKS, steps_of, watermark_named
from dip_hf.marking.checks import check_options
from dip_hf.marking.options import Options
from dip_hf.training.bench import Bench, Figures, Watermarked
from dip_hf.training.cache import fingerprint
from dip_hf.training.run import Run
from dip_hf.training.theft import Theft


@dataclass(frozen=True)
class Cell:
    watermark: str = "hard"
    attack: str = "plain"
    rate: float = 0.01
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    """Further keywords for the watermark, and the number of `queries`."""
    control_of: str | None = None

    def suits(self, job: str) -> bool:
        methods = [watermark_named(self.watermark), *(step for step, _ in steps_of(self.attack))]
        # A silent key asks a language model for losses, and these attacks rewrite prompts.
        rewrites = not {"onion", "paraphrase"}.isdisjoint(self.attack.split("+"))
        if rewrites and self.watermark == "silent" and job in GENERATION:
            return False
        return all(job in method.suits for method in methods)


def matrix(
    watermarks: Sequence[str],
    attacks: Sequence[str],
    rates: Sequence[float],
    seeds: Sequence[int],
    sweep: str | None = None,
) -> list[Cell]:
    """Attacks vary fastest, so that a release and its plain model serve them all."""
    cells = []
    points = SWEEPS[sweep] if sweep else [{}]
    for seed, name, rate, point, attack in product(seeds, watermarks, rates, points, attacks):
        settings = dict(point)
        name, rate = settings.pop("watermark", name), settings.pop("rate", rate)
        # Before any training, so that a mistyped name or rate costs nothing.
        watermark_named(name), steps_of(attack)
        check_options(Options(rate=rate))
        cells.append(Cell(name, attack, rate, seed, settings))
    return list({repr(cell): cell for cell in cells}.values())


def controls(watermarks: Iterable[str], attacks: Iterable[str], seed: int) -> list[Cell]:
    cells = []
    for name in watermarks:
        if control := WATERMARKS[name].control:
            cells.append(Cell(name, "plain", control.rate, seed, control.settings, name))
    for name in dict.fromkeys(
        part.partition(":")[0] for each in attacks for part in each.split("+")
    ):
        if control := ATTACKS[name].control:
            cells.append(
                Cell(
                    control.watermark,
                    name + control.argument,
                    control.rate,
                    seed,
                    control.settings,
                    name,
                )
            )
    return sorted(cells, key=lambda cell: (cell.watermark, cell.rate, repr(cell.settings)))


def sampled(source: Source, rows: int | None) -> Source:
    if not rows or rows >= len(source.table):
        return source
    train = source.as_dataset().select(
        np.random.default_rng(0).permutation(len(source.table))[:rows]
    )
    held_out = {} if source.held_out is None else {"test": source.held_out}
    return Loaded(DatasetDict(train=train, **held_out))


def _stable(option: Any) -> Any:
    """An option in a form that is the same in every process."""
    if isinstance(option, str | float | int | tuple | list | None):
        return option
    return type(option).__name__


class Lab:
    def __init__(self, source: Source, options: Options, folder: Path, **training: Any) -> None:
        """`training` holds the model's name, and any other fields of `Run`."""
        self.folder, model = folder, training.pop("model", None)
        self.bench = Bench(source, options, model=model, training=training, cache=folder / "models")
        for part in ("cells", "models"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        given = {name: _stable(value) for name, value in vars(options).items()}
        self._identity = fingerprint(self.bench.clean, self.bench.run, given, __version__)
        self._release: tuple[str, Watermarked] | None = None

    def run(self, cells: Iterable[Cell]) -> Iterator[Figures]:
        for cell in cells:
            name = xxhash.xxh3_64_hexdigest(f"{self._identity} {cell}".encode())
            path = self.folder / "cells" / f"{name}.json"
            if not path.exists():
                partial = path.with_suffix(".partial")
                partial.write_text(json.dumps(self._result(cell), allow_nan=False), "utf-8")
                partial.replace(path)
            yield json.loads(path.read_bytes())

    def marked(self, cell: Cell) -> Watermarked:
        own = {name: value for name, value in cell.settings.items() if name != "queries"}
        name = repr((cell.watermark, cell.rate, cell.seed, own))
        if self._release is None or self._release[0] != name:
            torch.manual_seed(cell.seed)
            settings = own | {"rate": cell.rate, "secret": Run(seed=cell.seed).secret}
            self._release = name, WATERMARKS[cell.watermark].load()(self.bench, **settings)
        return self._release[1]

    def _result(self, cell: Cell) -> Figures:
        bench, started = self.bench, time.process_time()
        if not cell.suits(bench.job):
            raise DipError(f"{cell.watermark} with {cell.attack} does not apply to {bench.job}.")
        result = self.outcome(cell, Theft.of(bench, self.marked(cell), cell.seed))
        return result | {"seconds": round(time.process_time() - started, 1)}

    def outcome(self, cell: Cell, plain: Theft) -> Figures:
        theft, release, run = plain, plain.release, self.bench.run
        torch.manual_seed(cell.seed)
        for step, arguments in steps_of(cell.attack):
            theft = step.load()(theft, *arguments)
        queries = cell.settings.get("queries")
        result = asdict(cell) | release.judge(theft.serve, queries) | theft.figures
        result |= {"utility": theft.utility(), "twin_utility": self._twin_utility(theft)}
        result |= {"rows": len(release.examples), "marked_rows": int(release.examples.marked.sum())}
        if cell.control_of and (control := (ATTACKS | WATERMARKS)[cell.control_of].control):
            before = release.judge(plain.serve)["wsr"]
            result |= {"WSR before": before, "share of WSR left": result["wsr"] / max(before, 1e-9)}
            # An attack shows nothing on a backdoor that was never learnt.
            learnt = control.figure != "share of WSR left" or before >= 0.5
            result["passed"] = learnt and control.least <= result[control.figure] <= control.most
        return result | {"model": run.model, "epochs": run.epochs}

    def _twin_utility(self, theft: Theft) -> dict[str, float]:
        """One twin serves all seeds. A language model's would double the cost, so it has none."""
        if self.bench.generates:
            return {}
        return theft.then(learner=self.bench.learner).twin().utility()
