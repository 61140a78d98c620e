"""One request and its reply, in a process that ends with them.

A run's request is a line of JSON and then the bytes of its files. Its reply is a line of JSON for
each step, one for the result, and then the bytes of the result's files.
"""

import json
import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import socket
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tqdm import tqdm

from dip_hf.app.form import Form, Outcome, largest_request
from dip_hf.app.page import POLICY, app_page
from dip_hf.app.wording import failure_of
from dip_hf.common import progress
from dip_hf.common.errors import DipError

IDLE_SECONDS, SECONDS_BETWEEN_STEPS = 20, 0.2
LOOPBACK = ("127.0.0.1", "localhost")
# Another site's page cannot send this type without asking first, and is never allowed to.
RUN_TYPE = "application/x-dip-hf"


class _Exchange(BaseHTTPRequestHandler):
    timeout = IDLE_SECONDS

    def __init__(self, connection: socket.socket, folder: Path, public: bool, room: bool) -> None:
        self.folder, self.public, self.has_room, self.last_step = folder, public, room, ("", 0.0)
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing about a visitor is logged."""

    def _start(self, status: int, content_type: str) -> None:
        self.send_response(status)
        headers = {"Content-Type": content_type, "Cache-Control": "no-store"}
        headers |= {"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff"}
        for name, value in (headers | {"X-Accel-Buffering": "no"}).items():
            self.send_header(name, value)
        self.end_headers()

    def _is_ours(self) -> bool:
        """A name that another site has pointed at this machine is not."""
        return self.public or urlsplit(f"//{self.headers['Host']}").hostname in LOOPBACK

    def do_GET(self) -> None:
        """Any path gives the page, so that any prefix will do."""
        self._start(200 if self._is_ours() else 403, "text/html; charset=utf-8")
        self.wfile.write(app_page(public=self.public).encode() * self._is_ours())

    def do_HEAD(self) -> None:
        self._start(200, "text/html; charset=utf-8")

    def do_POST(self) -> None:
        size = self.headers["Content-Length"] or ""
        if not (self._is_ours() and self.headers["Content-Type"] == RUN_TYPE):
            return self._start(403, "text/plain")
        if not size.isdecimal() or int(size) > largest_request(public=self.public):
            return self._start(413, "text/plain")
        self._run(int(size))
        return None

    def _run(self, size: int) -> None:
        from dip_hf.app.actions import perform

        started = False
        try:
            form = Form.read(self.rfile, size, self.folder, public=self.public)
            self._start(200, "application/octet-stream")
            started = True
            if not self.has_room:
                raise DipError("The app is busy with other runs. Try again in a minute.")
            threading.Thread(target=self._end_when_left, daemon=True).start()
            progress.watcher.set(self._step)
            outcome = perform(form)
        except Exception as error:
            if not isinstance(error, DipError):
                traceback.print_tb(error.__traceback__)
            outcome = failure_of(error, self.folder)
        shutil.rmtree(self.folder, ignore_errors=True)
        if not started:
            self._start(200, "application/octet-stream")
        self._finish(outcome)

    def _line(self, record: dict[str, Any]) -> None:
        self.wfile.write(json.dumps(record).encode() + b"\n")

    def _step(self, stage: str, done: int, total: int | None) -> None:
        if stage != self.last_step[0] or time.time() > self.last_step[1] + SECONDS_BETWEEN_STEPS:
            self.last_step = (stage, time.time())
            self._line({"stage": stage, "done": done, "total": total})

    def _finish(self, outcome: Outcome) -> None:
        files = [{"name": name, "size": len(content)} for name, content in outcome.files.items()]
        self._line({"html": outcome.html, "files": files, **outcome.more})
        self.connection.settimeout(None)
        for content in outcome.files.values():
            self.wfile.write(content)

    def _end_when_left(self) -> None:
        """The visitor has cancelled or gone, or the app itself has stopped."""
        parent: Any = multiprocessing.parent_process()
        multiprocessing.connection.wait([self.connection, parent.sentinel])
        shutil.rmtree(self.folder, ignore_errors=True)
        os._exit(0)


def converse(connection: socket.socket, folder: Path, public: bool, has_room: bool) -> None:
    # The server ends its processes itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = str(folder)
    # Its default is a named semaphore, which would outlive this process.
    tqdm.set_lock(threading.RLock())
    try:
        with suppress(OSError):
            _Exchange(connection, folder, public, has_room)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)
