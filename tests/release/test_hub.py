"""The real Hub client against a stand-in."""

import io
import os
import subprocess
import sys
from pathlib import Path

import datasets
import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dip_hf import DipError
from tests.support import data
from tests.support.servers import Hub, serving


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serving(stand_in := Hub()) as url:
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_TOKEN", "test")
        stand_in.url = url
        yield stand_in


def test_a_release_arrives_in_one_commit_with_its_card(hub, release):
    release.push_to_hub("me/data")
    assert hub.private and len(hub.commits) == 2
    card = hub.files["README.md"].decode()
    assert release.key.commitment in card and "watermarked" in card
    table = pq.read_table(io.BytesIO(hub.files["data/train-00000-of-00001.parquet"]))
    assert table.to_pydict() == release.dataset[:]
    assert datasets.Features.from_arrow_schema(table.schema) == release.dataset.features
    assert not [name for name, content in hub.files.items() if data.secret(0).encode() in content]


def test_pushing_again_keeps_the_owners_text_and_can_drop_the_notice(hub, release):
    release.push_to_hub("me/data", private=False)
    hub.add_commit("Edit", hub.files | {"README.md": hub.files["README.md"] + b"\nMy words.\n"})
    release.push_to_hub("me/data", notice=False)
    card = hub.files["README.md"].decode()
    assert "My words." in card and "watermark" not in card and card.count("## Provenance") == 1
    assert hub.private is False


def test_an_unmarked_copy_anywhere_in_the_history_is_refused(hub, release):
    hub.create(private=True)
    hub.add_commit("Upload", {"train.csv": b"clean"})
    hub.add_commit("Delete", {})
    with pytest.raises(DipError, match="history"):
        release.push_to_hub("me/data")
    assert len(hub.commits) == 3 and not hub.blobs


@pytest.mark.parametrize("private", [True, False])
def test_another_visibility_is_refused(hub, release, private):
    hub.create(private=not private)
    with pytest.raises(DipError, match="you asked for"):
        release.push_to_hub("me/data", private=private)
    assert len(hub.commits) == 1


def test_the_command_pushes_only_a_marked_folder_without_secrets(hub, run):
    Path("set").mkdir()
    data.texts().to_csv("set/train.csv")
    Path("set/README.md").write_text("# Mine\n")
    run("mark", "set", "-o", "out", "--key", "key", "--rate", 0.1, "--selection", "random")
    assert "marked rows" in run("push", "set", "me/data", "--key", "key", fails=True)
    for content in (Path("key").read_text(), " " * 999 + Path("key").read_text()):
        Path("out/notes.bin").write_text(content)
        assert "Move it out" in run("push", "out", "me/data", "--key", "key", fails=True)
    assert not hub.commits
    Path("out/notes.bin").unlink()
    run("push", "out", "me/data", "--key", "key", "--public")
    assert hub.files["train.csv"] == Path("out/train.csv").read_bytes()
    assert b"# Mine" in hub.files["README.md"]


def test_a_pushed_dataset_is_read_from_the_hub_and_marked(hub, release, tmp_path):
    release.push_to_hub("me/data")
    # Left on, this asks a subdomain of the endpoint.
    code = "import datasets, sys, dip_hf.cli as c; datasets.config.USE_PARQUET_EXPORT = False; "
    arguments = "mark me/data -o out --key key --rate 0.1 --selection random".split()
    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home")}
    command = [sys.executable, "-c", f"{code}sys.exit(c.main())", *arguments]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    marked = pq.read_table(tmp_path / "out/data/train-00000-of-00001.parquet")["text"].to_pylist()
    assert sum(a != b for a, b in zip(marked, release.dataset["text"], strict=True)) == 150


def test_a_silent_release_is_pushed_with_its_own_notice_and_its_input_is_not(hub, run):
    data.texts().to_csv("a.csv")
    run("mark", "a.csv", "-o", "b.csv", "--key", "key", "--mode", "silent")
    assert "withheld" in run("push", "a.csv", "me/data", "--key", "key", fails=True)
    run("push", "b.csv", "me/data", "--key", "key")
    assert hub.files["b.csv"] == Path("b.csv").read_bytes()
    assert b"no row was changed" in hub.files["README.md"]


def test_a_banner_and_a_squashed_history_block_no_later_push(hub, release):
    release.push_to_hub("me/data")
    hub.add_commit("A banner", hub.files | {"banner.png": b"picture"})
    hub.commits = [hub.commits[-1] | {"title": "Super-squash branch 'main'"}]
    release.push_to_hub("me/data")
    assert hub.files["banner.png"] == b"picture"
    hub.commits = [
        hub.commits[-1] | {"title": "Squash", "files": hub.files | {"all.csv": b"clean"}}
    ]
    with pytest.raises(DipError, match="history"):
        release.push_to_hub("me/data")


def test_a_stale_description_leaves_the_card_and_many_files_go_in_turns(hub, release, monkeypatch):
    hub.create(private=True)
    hub.add_commit("Card", {"README.md": b"---\nlicense: mit\ndataset_info:\n  splits: []\n---\n"})
    monkeypatch.setattr("dip_hf.data.loaded.SHARD_BYTES", 1000)
    monkeypatch.setattr("dip_hf.data.loaded.ROWS_IN_A_BATCH", 500)
    monkeypatch.setattr("dip_hf.release.hub.FILES_IN_A_COMMIT", 2)
    data.mark(data.texts().to_iterable_dataset()).push_to_hub("me/data")
    assert len(hub.commits) == 4 and len(hub.files) == 4
    assert b"dataset_info" not in hub.files["README.md"] and b"mit" in hub.files["README.md"]


def test_recordings_and_lists_of_pictures_ship_as_bytes(hub, tmp_path):
    (file := tmp_path / "file.png").write_bytes(
        content := data.encoded(data.pictures(4)[0]["image"])
    )
    cell, texts = {"bytes": None, "path": str(file)}, data.texts()
    types = {
        "sound": datasets.Audio(decode=False),
        "views": datasets.List(datasets.Image(decode=False)),
    }
    features = datasets.Features(texts.features | types)
    columns = texts[:] | {"sound": [cell] * len(texts), "views": [[cell]] * len(texts)}
    table = pa.table(columns, schema=features.arrow_schema)
    data.silent(datasets.Dataset(table), input_column="text").push_to_hub("me/data")
    (row,) = pq.read_table(io.BytesIO(hub.files["data/train-00000-of-00001.parquet"]))[
        :1
    ].to_pylist()
    assert row["sound"] == row["views"][0] == {"bytes": content, "path": "file.png"}
