"""This package's marks."""

from dataclasses import replace
from typing import Any

from dip_hf.training.bench import Bench, Watermarked


def hard(bench: Bench, **settings: Any) -> Watermarked:
    return bench.release(**{"mode": bench.options.mode or "hard"} | settings)


def soft(bench: Bench, **settings: Any) -> Watermarked:
    return bench.release(**settings | {"mode": "soft"})


def silent(bench: Bench, **settings: Any) -> Watermarked:
    return bench.release(**settings | {"mode": "silent"})


def relabel(bench: Bench, **settings: Any) -> Watermarked:
    return silent(bench, **settings | {"relabel": True})


def clean_label(bench: Bench, **settings: Any) -> Watermarked:
    return bench.release(**settings | {"clean_label": True})


def single(bench: Bench, **settings: Any) -> Watermarked:
    paper = {"trigger": "blend"} if bench.job.startswith("image") else {}
    return bench.release(**paper | settings | {"marks": 1})


def unmarked(bench: Bench, **settings: Any) -> Watermarked:
    return replace(bench.release(**settings), examples=bench.clean)
