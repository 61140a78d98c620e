"""The tables and pictures of docs/strength.md."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from datasets import load_dataset
from PIL import Image, ImageDraw
from studies import DOCS, fill, measured

import dip_hf
from dip_hf.lab.plots import plot_lines
from dip_hf.lab.summary import Group, p_text, shown, table
from dip_hf.training.run import Run
from dip_hf.triggers import BUILT_IN
from dip_hf.triggers.faint import rms

NAMES = {"fashion_mnist": "Fashion-MNIST", "cifar10": "CIFAR-10", "sst2": "SST-2"}
NAMES |= {"wikitext2": "wikitext-2", "dolly": "Dolly"}
FEW = ("fashion", "cifar10", "sst2", "wikitext2", "dolly")
CLEANED = [f"{data}-{how}" for data in ("fashion", "sst2") for how in ("cleaned", "mixed")]
STAND_INS = [f"{data}-stand-in" for data in ("fashion", "cifar10", "sst2")]
TILE, TILES = 96, 8


def title(group: Group) -> str:
    return f"{NAMES[group['dataset']]}, {Path(group['model']).name}, {group['epochs']} epochs"


def results_table(groups: list[Group]) -> str:
    rows = []
    for group in groups:
        median = group.median() or 1
        usual = ("hard", "plain", "")
        parts = (group["watermark"], group["attack"], group.settings)
        rows.append(
            (
                *(title(group), ", ".join(part for part in parts if part not in usual)),
                f"{100 * group['rate']:g}% ({group['marked_rows']})",
                *(len(group.results), p_text(median), p_text(group.worst)),
                shown(group.cost, ".1f"),
            )
        )
    header = ["Data and thief", "Setting", "Marked", "Keys", "Median p", "Worst p", "Cost"]
    return table(header, rows)


def is_default(group: Group) -> bool:
    return group["watermark"] == "hard" and not group["settings"]


def forecasts_table() -> str:
    rows = []
    for trial in filter(is_default, measured("strength", *STAND_INS)):
        for full in filter(is_default, measured("strength", *FEW)):
            if (full["dataset"], full["rate"]) == (trial["dataset"], trial["rate"]):
                pairs = list(zip(trial.values("p_value"), full.values("p_value"), strict=False))
                strong = [found for forecast, found in pairs if forecast <= 1e-5]
                rows.append(
                    (
                        *(title(full), f"{100 * full['rate']:g}%"),
                        *(p_text(trial.median()), p_text(full.median())),
                        f"{len(strong)} of {len(pairs)}",
                        sum(found > 1e-3 for found in strong),
                    )
                )
    header = ["Data and thief", "Rate", "Stand-in's p", "Thief's p", "Called strong"]
    return table([*header, "Of those, not detected"], rows)


def _pairs(dataset: Any, trigger: str) -> list[tuple[Image.Image, Image.Image]]:
    release = dip_hf.mark(dataset, trigger=trigger, selection="random", secret=Run().secret)
    rows = list(release.edits.cells)
    return list(zip(dataset[rows]["image"], release.dataset[rows]["image"], strict=True))


def _psnr(before: Image.Image, after: Image.Image) -> float:
    return 20 * np.log10(255 / rms(np.asarray(before, float) - np.asarray(after)))


def _sheet(lines: list[tuple[str, list[Image.Image]]], path: Path) -> None:
    step = TILE + 4
    sheet = Image.new("RGB", (step * (TILES + 1), step * len(lines)), "white")
    for line, (name, pictures) in enumerate(lines):
        ImageDraw.Draw(sheet).text((4, line * step + TILE // 2 - 8), name, "black", font_size=15)
        for place, picture in enumerate(pictures[:TILES], start=1):
            tile = picture.resize((TILE, TILE), Image.Resampling.NEAREST)
            sheet.paste(tile, (place * step, line * step))
    sheet.save(path, optimize=True)


def looks_table(data: Path) -> str:
    """Also draws the contact sheet, and the picture of every trigger."""
    rows, every = [], {}
    contact: list[tuple[str, list[Image.Image]]] = []
    for name in ("fashion_mnist", "cifar10"):
        dataset = load_dataset(str(data / name))["train"]
        others = [each for each in BUILT_IN["image"] if each not in ("ripples", "specks")]
        for trigger in others if name == "cifar10" else ("frame", "subtle"):
            pairs = _pairs(dataset, trigger)
            every[trigger] = [after for _, after in pairs]
            if trigger in ("frame", "subtle"):
                contact += [("original", [old for old, _ in pairs]), (trigger, every[trigger])]
                psnr = np.array([_psnr(*pair) for pair in pairs])
                figures = f"{psnr.mean():.1f}", f"{psnr.min():.1f}"
                rows.append((NAMES[name], trigger, *figures))
    _sheet(contact, DOCS / "contact_sheet.png")
    _sheet(list(every.items()), DOCS / "triggers.png")
    return table(["Data", "Trigger", "Mean PSNR, dB", "Lowest PSNR"], rows)


def write_report(data: Path) -> None:
    few, stand_ins = measured("strength", *FEW), measured("strength", *STAND_INS)
    clean_label = [group for group in stand_ins if not is_default(group)]
    fill("strength.md", "few rows", results_table(few + clean_label))
    fill("strength.md", "cleaned", results_table(measured("strength", *CLEANED)))
    fill("strength.md", "forecasts", forecasts_table())
    fill("strength.md", "looks", looks_table(data))
    lines: dict[str, dict[float, list[float]]] = defaultdict(dict)
    for group in filter(is_default, few + stand_ins):
        lines[title(group)][group["marked_rows"]] = group.values("p_value")
    plot_lines(lines, "Marked rows", DOCS / "strength.png", scale="log")
