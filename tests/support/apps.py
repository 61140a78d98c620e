"""The app in a process of its own, and a client for it without a browser."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from dip_hf.app.exchange import RUN_TYPE

LOCAL = [sys.executable, "-c", "from dip_hf.app import launch; launch(public=False)"]


def body_of(action, files=(), **fields):
    listed = [{"field": f, "name": p.name, "size": p.stat().st_size} for f, p in files]
    head = json.dumps({"action": action, "fields": fields, "files": listed}).encode()
    return b"".join([head, b"\n", *(path.read_bytes() for _, path in files)])


@dataclass
class App:
    url: str
    temporary: Path
    process: subprocess.Popen

    def run(self, action, files=(), **fields):
        """The result's record, with the content of each file by its name."""
        sent = {"content": body_of(action, files, **fields), "headers": {"Content-Type": RUN_TYPE}}
        rest, result = httpx.post(self.url, timeout=200, **sent).content, {}
        while "html" not in result:
            line, _, rest = rest.partition(b"\n")
            result = json.loads(line)
        contents = {}
        for each in result["files"]:
            contents[each["name"]], rest = rest[: each["size"]], rest[each["size"] :]
        return result | {"files": contents}

    @property
    def left_on_disk(self):
        return [path for path in self.temporary.glob("dip-hf-app-*/**/*") if path.is_file()]


@contextmanager
def running(command, folder, cwd=None):
    environment = os.environ | {"TMPDIR": str(folder), "GRADIO_SERVER_PORT": "0"}
    settings = {"env": environment, "cwd": cwd or folder, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **settings) as process:
        try:
            yield App(
                re.search(r"http://[\d.]+:\d+", process.stdout.readline())[0], folder, process
            )
        finally:
            process.terminate()
