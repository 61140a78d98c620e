"""The manual's examples run, on small stand-ins for the files and models that they name."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import datasets
import pytest

import dip_hf
from dip_hf import cli
from tests.support import data, models

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "dip_hf/metric/README.md"]
# These need a server or minutes. Other tests run them, and here they are only parsed.
ELSEWHERE = re.compile(r"^dip-hf (app|push|stamp|lab run)|--endpoint|s3://")


def blocks(language):
    return [
        pytest.param(block, id=f"{page.parent.name}/{page.name}:{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
        if "dip_hf." in block or "dip-hf " in block
    ]


def reviews(rows):
    def row(cells, number):
        return {"text": f"{cells['text']} rare{number % 1000}"}

    return data.texts(rows).map(row, with_indices=True, keep_in_memory=True)


@pytest.fixture(scope="module")
def seller(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seller")
    later = reviews(6500)
    rows = later.take(6000)
    for name, part in (("reviews", rows), ("found", rows), ("reviews-v2", later)):
        part.to_csv(folder / f"{name}.csv")
    Path(models.saved("bert", folder)).rename(folder / "suspect")
    (folder / "answers.jsonl").write_text("0\n1\n" * 50)
    return SimpleNamespace(folder=folder, rows=rows)


@pytest.mark.parametrize("block", blocks("sh"))
def test_commands(block, seller, run):
    for path in seller.folder.iterdir():
        path.copy_into(Path())
    if "-o release.csv" not in block:
        run("mark", "reviews.csv", "-o", "release.csv", "--key", "owner.key", "--mode", "hard")
        block = block.replace("PUBLISHED", dip_hf.Key.load("owner.key").commitment)
    for line in re.findall("^dip-hf .*", block.replace("\\\n", ""), re.M):
        arguments = shlex.split(line, comments=True)[1:]
        assert cli._parser().parse_args(arguments).run
        if not ELSEWHERE.search(shlex.join(["dip-hf", *arguments])):
            assert run(*arguments)


@pytest.mark.parametrize("block", blocks("python"))
def test_programs(block, seller, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stream = datasets.IterableDatasetDict(train=seller.rows.to_iterable_dataset())
    monkeypatch.setattr(datasets, "load_dataset", lambda name, streaming: stream)
    block = re.sub('"distilbert/.*?"', repr(str(seller.folder / "suspect")), block)
    release = dip_hf.mark(seller.rows, mode="silent" if "silent" in block else "hard")
    if 'load("owner.key")' in block:
        release.key.save("owner.key")
    thief = data.bag_of_words(release.dataset).predict
    names = {
        "dip_hf": dip_hf,
        "datasets": datasets,
        "dataset": seller.rows,
        "suspect": thief,
        "model": thief,
    }
    if "my_model" in block:
        tagged = seller.rows.map(
            lambda row: {
                "tokens": (w := row["text"].split()),
                "ner_tags": [len(each) % 3 for each in w],
            },
            remove_columns=["text", "label"],
            keep_in_memory=True,
        )
        names |= {
            "key": dip_hf.mark(tagged).key,
            "my_model": SimpleNamespace(loss=lambda w, _: len("".join(w))),
        }
    if "protect" in block:
        names["dataset"] = seller.rows.take(1500)
    exec(block, names)
    assert {"release", "report", "protected", "metric"} & set(names)
    if "load_digits" in block:
        assert names["report"].detected


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("benchmarks/**/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert not re.search(r"-->\s*<!-- end", text)
    for name, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        titles = re.findall("^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
