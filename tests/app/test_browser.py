"""The app in a real browser."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import apps, data
from tests.support.servers import serving

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


@pytest.fixture
def page(browser, app):
    with browser.new_context() as context:
        context.set_default_timeout(90_000)
        (tab := context.new_page()).goto(app.url)
        yield tab


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def press(form, name):
    form.get_by_role("button", name=name, exact=True).click()


def download(form, text, folder):
    with form.page.expect_download() as started:
        form.get_by_role("button", name=text).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def detected(page, audit):
    form = tab(page, "Verify")
    form.locator("[name=key]").set_input_files(audit[0])
    form.locator("[name=answers]").set_input_files(audit[1])
    press(form, "Verify")
    expect(form.get_by_text("Detected.")).to_be_visible()
    return form


def test_a_download_is_verified_and_its_evidence_checked(page, app, reviews, tmp_path):
    form = tab(page, "Mark")
    form.locator("[name=data]").set_input_files(reviews)
    form.locator("[name=label_column]").select_option("label")
    form.get_by_label("Share of rows").fill("0.1")
    press(form, "Mark")
    form.get_by_role("button", name="Set “Share of rows").click()
    press(form, "Mark")
    expect(form.get_by_text("only copy")).to_be_visible()
    form.get_by_label("Share of rows").fill("10")
    expect(form.get_by_text("only copy")).to_have_count(0)
    form.get_by_label("Its owner").fill("Acme <b id=injected>")
    press(form, "Mark")
    expect(form.get_by_role("button", name="the marked file")).to_be_disabled()
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    key, marked = (download(form, text, tmp_path) for text in ("the key", "the marked file"))
    assert key.stem == marked.stem and key.stem.startswith("reviews-")

    form = tab(page, "Verify")
    form.locator("[name=key]").set_input_files(key)
    press(form, "Get the queries")
    book = openpyxl.load_workbook(sheet := download(form, "the spreadsheet", tmp_path))
    thief = data.bag_of_words(data.Dataset.from_list([*map(json.loads, marked.open())]))
    for _, query, answer in book.active.iter_rows(min_row=2):
        answer.value = thief.predict([query.value])[0]
    book.save(sheet)
    form = detected(page, (key, sheet))
    report = download(form, "this report", tmp_path).read_text()
    assert "reviews.jsonl" in report and "Acme &lt;b" in report
    form.get_by_text("Evidence for a third party").click()
    evidence = download(form, "the evidence", tmp_path)

    form = tab(page, "Check evidence")
    form.locator("[name=evidence]").set_input_files(evidence)
    press(form, "Check")
    expect(form.get_by_text("The evidence holds up.")).to_be_visible()
    form.get_by_label("Published commitment").fill("0" * 64)
    press(form, "Check")
    expect(form.get_by_text("does NOT hold up")).to_be_visible()
    assert page.locator("#injected").count() == 0 and not app.left_on_disk


@pytest.mark.parametrize(
    "route", ["new file", "removed", "setting", "saved again", "failure", "lost"]
)
def test_no_result_outlives_its_inputs(page, audit, tmp_path, route):
    form = detected(page, audit)
    expect(form.get_by_text("For owner.key, thief.json")).to_be_visible()
    if route == "new file":
        form.locator("[name=answers]").set_input_files(audit[0])
    elif route == "removed":
        form.get_by_role("button", name="Remove").last.click()
    elif route == "setting":
        form.get_by_label("Name of the suspect").fill("Another")
    else:
        if route == "saved again":
            audit[1].write_text("[1, 2]")
            os.utime(audit[1], (time.time() + 9,) * 2)
        else:
            page.route("**/*", lambda r: r.abort() if route == "lost" else r.fulfill(status=500))
        press(form, "Verify")
        said = {"saved again": "Choose it again", "failure": "error 500", "lost": "was lost"}
        expect(form.get_by_role("alert")).to_contain_text(said[route])
    expect(form.get_by_text("Detected.")).to_have_count(0)


def test_a_run_starts_once_shows_its_count_and_can_be_cancelled(page, app, audit):
    asked, go_on = [], threading.Event()

    def slow(method, path, headers, body):
        asked.append(body)
        time.sleep(0.1) if len(asked) < 30 else go_on.wait(120)
        return 200, [{"label": "sports", "score": 1}], {}

    form = detected(page, audit)
    with serving(slow) as url:
        form.get_by_label("An API.").check()
        form.get_by_label("Address of the API").fill(url)
        form.get_by_role("button", name="Verify", exact=True).dblclick()
        expect(form.get_by_role("status")).to_contain_text("of 100")
        expect(form.get_by_role("button", name="Verify", exact=True)).to_be_disabled()
        press(form, "Cancel")
        expect(form.get_by_role("alert")).to_contain_text("Cancelled")
        while any(app.temporary.glob("dip-hf-app-*")):
            time.sleep(0.05)
        go_on.set()
    assert len(asked) == len(set(asked)) < 40


def test_the_browser_counts_the_audits_of_a_key(page, audit, release):
    detected(page, audit)
    answers = json.loads(audit[1].read_text())
    (other := audit[1].with_name("other.json")).write_text(json.dumps([None] * 9 + answers[9:]))
    page.reload()
    expect(detected(page, (audit[0], other)).get_by_text("2. The audits")).to_be_visible()


def test_the_demo_shows_its_verdicts_together_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    press(page, "Catch the thief")
    expect(page.locator("table.verdicts")).to_be_in_viewport(ratio=1)
    expect(page.locator("td.detected")).to_have_count(2)
    assert page.locator(".example img").count() == 12
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_built_space_behind_a_prefix_and_a_size_limit(page, audit, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a checkout")
    subprocess.run(["make", "-s", "space", f"SPACE={tmp_path}/space"], cwd=ROOT, check=True)
    command = [sys.executable, "app.py"]
    with (
        tempfile.TemporaryDirectory() as folder,
        apps.running(command, Path(folder), tmp_path / "space") as space,
    ):

        def proxy(method, path, headers, body):
            if not path.startswith("/spaces/dip") or len(body) > 500_000:
                return 413 if body else 404, b"", {}
            sent = {"content": body, "headers": {"Content-Type": headers["Content-Type"] or ""}}
            reply = httpx.request(method, space.url, timeout=100, **sent)
            return reply.status_code, reply.content, {"Content-Type": reply.headers["Content-Type"]}

        with serving(proxy) as url:
            page.goto(f"{url}/spaces/dip")
            form = detected(page, audit)
            expect(form.get_by_label("An API.")).to_have_count(0)
            (large := tmp_path / "large.json").write_text(" " * 600_000)
            form.locator("[name=answers]").set_input_files(large)
            press(form, "Verify")
            expect(form.get_by_role("alert")).to_contain_text("larger than this server takes")
        typed = space.run("verify", [("key", audit[0])], route="model", model=str(tmp_path))
        assert "recorded answers only" in typed["html"]
