"""The app's runs, without a browser."""

import csv
import gzip
import io
import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import dip_hf
from dip_hf.app.labels import LABELS
from dip_hf.app.page import app_page
from dip_hf.audit.queries import records
from dip_hf.common.errors import DipError, Remedy
from dip_hf.release.preview import rows_section
from tests.support import apps, data, models
from tests.support.servers import serving

OFFICE = shutil.which("soffice")


def test_every_remedy_has_a_field():
    sources = (path.read_text() for path in Path(dip_hf.__file__).parent.rglob("*.py"))
    options = {name for text in sources for name in re.findall(r'Remedy\(\s*"(\w+)"', text)}
    page = app_page(public=False)
    assert len(options) > 10 and all(f'name="{n}"' in page and n in LABELS for n in options)


def test_each_interface_words_a_remedy_itself(app, run, tmp_path):
    (path := tmp_path / "old.csv").write_bytes("text,label\ncafé,1\n".encode("cp1252"))
    assert "--encoding cp1252" in run("mark", path, "-o", "new.csv", "--key", "k", fails=True)
    html = app.run("mark", [("data", path)], rate="1")["html"]
    assert "“Encoding: cp1252”" in html and ">old.csv, line 2" in html and "--enc" not in html
    assert str(DipError("No.", Remedy("rate", 0.04))) == "No. Give rate=0.04."


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows([["text", "label"], *(r.values() for r in rows)])
    return text.getvalue().encode()


def test_packed_files_and_photos(app, tmp_path):
    (table := tmp_path / "rows.csv.gz").write_bytes(gzip.compress(as_csv(data.texts())))
    assert app.run("columns", [("data", table)])["columns"] == ["text", "label"]
    assert "was caught" in app.run("strength", [("data", table)], rate="10")["html"]
    key, release = app.run("mark", [("data", table)], rate="10")["files"]
    assert release == key.replace(".key", ".csv.gz")

    with zipfile.ZipFile(photos := tmp_path / "photos.zip", "w") as archive:
        for number, row in enumerate(data.pictures()):
            archive.writestr(f"{data.NAMES[row['label']]}/{number}.png", data.encoded(row["image"]))
    marked = app.run("mark", [("data", photos)], rate="20", trigger="frame", selection="random")
    (key := tmp_path / "photos.key").write_bytes(next(iter(marked["files"].values())))
    (packed,) = app.run("queries", [("key", key)])["files"].values()
    names = zipfile.ZipFile(io.BytesIO(packed)).namelist()
    assert sum(name.endswith(".png") for name in names) == 100 and names[0].endswith(".xlsx")


def test_several_keys_name_a_buyer(app, tmp_path):
    copies = dip_hf.mark_copies(data.texts(), ["acme", "globex"], rate=0.1)
    for name, copy in copies.items():
        copy.key.save(tmp_path / f"{name}.key")
    keys = [("key", tmp_path / f"{name}.key") for name in copies]
    thief = data.bag_of_words(copies["globex"].dataset)
    *_, lines = app.run("queries", keys)["files"].values()
    answered = [
        q | {"answer": int(thief.predict([q["input"]])[0])}
        for q in map(json.loads, lines.splitlines())
    ]
    (answers := tmp_path / "answers.json").write_text(json.dumps(answered))
    copies["acme"].dataset.to_csv(leak := tmp_path / "leak.csv")
    assert "Traced to globex" in app.run("verify", [*keys, ("answers", answers)])["html"]
    assert "Traced to acme" in app.run("verify", [*keys, ("leak", leak)], route="leak")["html"]


def test_a_local_model_and_an_endpoints_own_error(app, audit, release, tmp_path):
    key, model = [("key", audit[0])], models.saved("bert", tmp_path)
    verdict = dip_hf.verify(release.key, model).verdict.capitalize()
    assert verdict in app.run("verify", key, route="model", model=model)["html"]
    with serving(lambda *_: (400, {"error": "Out of credit"}, {})) as url:
        assert "Out of credit" in app.run("verify", key, route="endpoint", url=url)["html"]


def test_other_sites_cannot_use_the_local_app(app):
    body = apps.body_of("demo")
    assert (
        httpx.post(app.url, content=body, headers={"Content-Type": "text/plain"}).status_code == 403
    )
    assert httpx.get(app.url, headers={"Host": "example.invalid"}).status_code == 403


def memory_of(pid):
    """Of a process and its descendants."""
    with Path(f"/proc/{pid}/mem").open("rb") as memory:
        for span in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M):
            start, end = (int(each, 16) for each in span)
            with suppress(OSError, OverflowError):
                memory.seek(start)
                yield memory.read(min(end - start, 2**28))
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            for child in (task / "children").read_text().split():
                yield from memory_of(child)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_key_leaves_the_servers_memory(app, audit, release):
    assert "Detected" in app.run("verify", [("key", audit[0]), ("answers", audit[1])])["html"]
    while any(app.temporary.glob("dip-hf-app-*")):
        time.sleep(0.05)
    secret = release.key.secret.get_secret_value().encode()
    found = [(secret in part, b"dip-hf-app-" in part) for part in memory_of(app.process.pid)]
    assert not any(has for has, _ in found) and any(control for _, control in found)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_during_a_run_leaves_nothing(audit, stop):
    reached, done = threading.Event(), threading.Event()

    def hanging(*_):
        reached.set()
        return done.wait(120) and (500, {}, {})

    def visit():
        with suppress(ValueError, httpx.HTTPError):
            app.run("verify", [("key", audit[0]), ("files", audit[1])], route="endpoint", url=url)

    with (
        tempfile.TemporaryDirectory() as folder,
        apps.running(apps.LOCAL, Path(folder)) as app,
        serving(hanging) as url,
    ):
        (visitor := threading.Thread(target=visit)).start()
        assert reached.wait(120) and [path.name for path in app.left_on_disk] == ["thief.json"]
        app.process.send_signal(stop)
        visitor.join(), app.process.wait(), done.set()
        assert not app.left_on_disk


def through_office(path, suffix):
    profile, out = (
        f"-env:UserInstallation={(path.parent / 'profile').as_uri()}",
        path.parent / suffix[:4],
    )
    command = [OFFICE, profile, "--headless", "--convert-to", suffix, "--outdir", out, path]
    subprocess.run(command, check=True, capture_output=True)
    return next(out.glob(f"{path.stem}.*"))


@pytest.mark.skipif(not OFFICE, reason="needs LibreOffice")
def test_sheets_that_libreoffice_saved(app, run, tmp_path):
    rows = [
        row | {"text": f"={row['text']}" if n % 2 else row["text"]}
        for n, row in enumerate(data.texts())
    ]
    (plain := tmp_path / "rows.csv").write_bytes(as_csv(data.texts()))
    files = app.run("mark", [("data", through_office(plain, "xlsx"))], rate="10")["files"]
    (marked := tmp_path / "marked.xlsx").write_bytes([*files.values()][1])
    assert len(through_office(marked, "csv").read_text().splitlines()) == 1501

    release = data.mark(data.Dataset.from_list(rows), trigger="word")
    release.key.save("owner.key")
    thief = data.bag_of_words(release.dataset)
    for name, suffix in (("one.xlsx", "csv"), ("two.csv", "csv")):
        run("queries", "--key", "owner.key", "-o", name)
        header, *saved = csv.reader(
            through_office(tmp_path / name, suffix).open(encoding="utf-8-sig")
        )
        assert [row[1].lstrip("'") for row in saved] == [
            each["input"] for each in records(release.key)
        ]
        with (answers := tmp_path / "answers.csv").open("w") as file:
            csv.writer(file).writerows(
                [header, *([*row[:2], thief.predict(row[1:2])[0]] for row in saved)]
            )
    found = run("verify", "--key", "owner.key", "--answers", through_office(answers, "xlsx"))
    assert found["p_value"] == dip_hf.verify(release.key, thief.predict).p_value


def test_the_preview_shows_only_what_changed_and_stays_short():
    def chinese(text):
        return (
            "".join(chr(0x4E00 + zlib.crc32(word.encode()) % 900) for word in text.split() * 3)
            + "。"
        )

    def chat(turns):
        asked, said = (turn | {"content": chinese(turn["content"]), "name": "x9"} for turn in turns)
        return [asked, said | {"content": said["content"] + "\n" * 500 + "好"}]

    release = data.mark(
        data.Dataset.from_dict({"messages": [*map(chat, data.chats()["messages"])]}),
        rate=0.2,
        mode="hard",
    )
    html = rows_section(release, 1)
    assert (
        all(len(each) < 12 for each in re.findall("<mark>(.*?)</mark>", html)) and "<mark>" in html
    )
    assert "x9" not in html and html.count("\n") < 40
