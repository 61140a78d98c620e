"""The Space, in a real browser."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

import dip_hf
from dip_hf.app.actions import Actions
from tests.support import data, models

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)><b id=injected>"


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    folder, url = tmp_path_factory.mktemp("space"), f"http://127.0.0.1:{port}"
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "TMPDIR": str(folder)}
    script = Path(__file__).parents[2] / "spaces/app.py"
    process = subprocess.Popen([sys.executable, script], env=environment, cwd=folder)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield url, folder
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def page(space):
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=BROWSER, args=QUIET).new_page()
        tab.route(lambda url: not url.startswith(space[0]), lambda route: route.abort())
        tab.goto(space[0], timeout=90_000)
        yield tab


def download(page, text, folder):
    with page.expect_download(timeout=90_000) as started:
        page.get_by_role("link", name=text).click(timeout=90_000)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_a_visitor_clicks_through_every_tab(page, space, tmp_path):
    page.get_by_role("button", name="Catch the thief").click()
    expect(page.get_by_text("Detected: the suspect").first).to_be_visible()
    expect(page.get_by_text("A model trained on the clean data")).to_be_visible()

    rows = [
        {"text": f"{r['text']} {MARKUP}", "label": f"{MARKUP}{r['label']}"} for r in data.texts()
    ]
    (tmp_path / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    page.get_by_role("tab", name="Mark").click()
    page.set_input_files("#data-file", tmp_path / "data.jsonl")
    page.get_by_label("Rows to change").fill("0.1")
    page.get_by_role("button", name="Mark", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("too small")
    page.get_by_label("Rows to change").fill("10")
    page.get_by_role("button", name="Mark", exact=True).click()
    key, marked = (download(page, text, tmp_path) for text in ("the key", "the marked file"))
    expect(page.get_by_text(MARKUP).first).to_be_visible()

    page.get_by_role("tab", name="Verify").click()
    page.set_input_files("#key-file", key)
    page.get_by_role("button", name="Get the queries").click()
    queries = [
        json.loads(x) for x in download(page, "the queries", tmp_path).read_text().splitlines()
    ]
    released = [json.loads(line) for line in marked.read_text().splitlines()]
    columns = {name: [row[name] for row in released] for name in ("text", "label")}
    replies = data.bag_of_words(data.Dataset.from_dict(columns)).predict(
        [q["input"] for q in queries]
    )
    lines = [{"dip_hf_answers": 1, "suspect": MARKUP}]
    lines += [query | {"answer": reply} for query, reply in zip(queries, replies, strict=True)]
    (tmp_path / "answers.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    page.set_input_files("#answers-file", tmp_path / "answers.jsonl")
    page.get_by_role("button", name="Verify", exact=True).click()
    report = download(page, "this report", tmp_path).read_text()
    assert "Detected" in report and "&lt;img" in report and MARKUP not in report
    assert page.locator("#injected").count() == 0
    assert [path for path in space[1].rglob("*") if path.is_file()] == []


def test_the_server_stores_no_upload(space):
    response = httpx.post(
        f"{space[0]}/gradio_api/upload", files={"files": ("owner.key", b"secret")}
    )
    assert response.status_code == 413


def sent(path):
    return json.dumps([f"../../{path.name}", base64.b64encode(path.read_bytes()).decode()])


def test_only_the_local_app_loads_a_model_that_is_typed(release, tmp_path):
    release.key.save(tmp_path / "key")
    request = (sent(tmp_path / "key"), "", models.saved("bert", tmp_path), "", "", 1)
    assert "recorded answers only" in Actions(public=True).verify(*request)
    expected = dip_hf.verify(release.key, request[2]).sentence
    assert expected in Actions(public=False).verify(*request)
