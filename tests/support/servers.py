"""Loopback servers: a stand-in for the Hub, and a scripted model API."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@contextmanager
def serving(respond):
    """`respond(method, path, headers, body)` gives the status, the body and more headers."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            path = unquote(urlsplit(self.path).path)
            self.headers["X-Query"] = urlsplit(self.path).query
            status, content, headers = respond(self.command, path, self.headers, body)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            with suppress(OSError):
                self.send_response(status)
                for name, value in ({"Content-Length": len(content)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else content)

        do_GET = do_POST = do_PUT = do_HEAD = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Hub:
    """One dataset repository, with its history."""

    def __init__(self):
        self.commits, self.blobs, self.private = [], {}, None

    def add_commit(self, title, files):
        self.commits.append({"id": f"{len(self.commits) + 1:040x}", "title": title, "files": files})

    def create(self, private):
        self.private = private
        self.add_commit("initial commit", {".gitattributes": b""})

    @property
    def files(self):
        return self.commits[-1]["files"]

    def __call__(self, method, path, headers, body):
        url = f"http://{headers['Host']}"
        if path == "/api/repos/create":
            request = json.loads(body)
            self.create(request.get("private") or request.get("visibility") == "private")
            return 200, {"url": f"{url}/datasets/me/data"}, {}
        if path == "/api/validate-yaml":
            return 200, {}, {}
        if method == "PUT":
            self.blobs[path.rsplit("/")[-1]] = body
            return 200, {}, {}
        if path.endswith("/objects/batch"):
            objects = [
                each | {"actions": {"upload": {"href": f"{url}/lfs/{each['oid']}"}}}
                for each in json.loads(body)["objects"]
            ]
            return 200, {"objects": objects}, {}
        found = re.fullmatch(
            r"(?:/api)?/datasets/me/data(?:/([\w-]+)(?:/([^/]+)(?:/(.*))?)?)?", path
        )
        if not found or not self.commits:
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        action, revision, name = found.groups()
        commit = next((c for c in self.commits if c["id"] == revision), self.commits[-1])
        self.recursive = "recursive=true" in headers["X-Query"].lower()
        route = {None: "revision", "commits": "history"}.get(action, action)
        return getattr(self, route)(commit, name, body, url)

    def revision(self, commit, *_):
        return 200, {"id": "me/data", "sha": commit["id"], "private": self.private}, {}

    def refs(self, commit, *_):
        main = {"name": "main", "ref": "refs/heads/main", "targetCommit": commit["id"]}
        return 200, {"branches": [main], "tags": [], "converts": [], "pullRequests": []}, {}

    def history(self, *_):
        more = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "message": ""}
        return 200, [{"id": c["id"], "title": c["title"], **more} for c in self.commits[::-1]], {}

    def tree(self, commit, name, *_):
        entries = [
            {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for path, data in commit["files"].items()
            if not name or path.startswith(f"{name}/")
        ]
        folders = {entry["path"].rpartition("/")[0] for entry in entries} - {"", name}
        if not self.recursive:
            entries = [
                entry for entry in entries if entry["path"].rpartition("/")[0] == (name or "")
            ]
        entries += [{"type": "directory", "path": path, "oid": "0" * 40} for path in folders]
        if name and not entries:
            return 404, {}, {"X-Error-Code": "EntryNotFound"}
        return 200, entries, {}

    def preupload(self, commit, name, body, url):
        files = [
            {"path": f["path"], "shouldIgnore": False}
            | {"uploadMode": "lfs" if f["path"].endswith(".parquet") else "regular"}
            for f in json.loads(body)["files"]
        ]
        return 200, {"files": files}, {}

    def commit(self, commit, name, body, url):
        files = dict(self.files)
        header, *lines = map(json.loads, body.splitlines())
        for kind, value in ((line["key"], line["value"]) for line in lines):
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind == "lfsFile":
                files[value["path"]] = self.blobs[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        self.add_commit(header["value"]["summary"], files)
        sha = self.commits[-1]["id"]
        return 200, {"commitOid": sha, "commitUrl": f"{url}/datasets/me/data/commit/{sha}"}, {}

    def resolve(self, commit, name, *_):
        if name not in commit["files"]:
            return 404, {}, {"X-Error-Code": "EntryNotFound"}
        data = commit["files"][name]
        return 200, data, {"ETag": hashlib.sha1(data).hexdigest(), "X-Repo-Commit": commit["id"]}


class ModelApi:
    """Serves `generate` on OpenAI's routes. `fault(n)` may replace the answer to request n."""

    def __init__(self, generate, routes=("/v1/completions", "/v1/chat/completions"), fault=None):
        self.generate, self.routes, self.fault = generate, routes, fault
        self.requests, self.answered, self.lock = [], [], threading.Lock()
        self.logprobs = None

    def __call__(self, method, path, headers, body):
        with self.lock:
            self.requests.append((path, headers, json.loads(body)))
            number = len(self.requests)
        if path not in self.routes:
            return 404, {"error": "no such route"}, {}
        if self.fault and (response := self.fault(number)):
            return response
        request = json.loads(body)
        prompt = request.get("prompt") or request["messages"][-1]["content"]
        (text,) = self.generate([prompt])
        self.answered.append(prompt)
        choice = {"text": text} if "prompt" in request else {"message": {"content": text}}
        return (
            200,
            {"choices": [choice | {"logprobs": self.logprobs and self.logprobs(prompt)}]},
            {},
        )
