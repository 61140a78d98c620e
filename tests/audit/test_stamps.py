"""Timestamps from OpenSSL's own authority, served on loopback as RFC 3161, section 3.4, says."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support import data

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.private
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""
NEW = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
NEW += " -keyout {0}.private -out {0}.pem -subj /CN={0}"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")

    def openssl(arguments):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout

    (folder / "config").write_text(CONFIG)
    openssl(NEW.format("root"))
    openssl(NEW.format("stranger"))
    uses = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE"
    openssl(f"{NEW.format('tsa')} -CA root.pem -CAkey root.private {uses}")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            reply = (
                openssl("ts -reply -config config -queryfile query") if self.path == "/" else b"no"
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", folder
        server.shutdown()


def test_a_timestamp_proves_the_key_the_files_and_the_names(authority, run):
    url, folder = authority
    data.texts().to_csv("a.csv")
    run("mark", "a.csv", "-o", "b.csv", "--key", "key", "--rate", 0.1, "--owner", "Acme")
    stamp = ("stamp", "b.csv", "--key", "key", "--buyer", "Globex", "--server")
    assert "no granted" in run(*stamp, f"{url}other", fails=True)
    assert run(*stamp, url)["statement"]["names"] == {
        "dataset": "",
        "owner": "Acme",
        "buyer": "Globex",
    }
    thief = data.bag_of_words(data.Dataset.from_csv("b.csv"))
    inputs = [query["input"] for query in run("queries", "--key", "key")["queries"]]
    Path("answers.json").write_text(json.dumps(thief.predict(inputs).tolist()))
    run("verify", "--key", "key", "--answers", "answers.json", "--evidence", "bundle")

    assert "Globex" in str(run("check", "bundle")["claimed"])
    trusted = ("--authority", folder / "root.pem")
    assert "Globex" in str(run("check", "bundle", *trusted, "--files", "b.csv")["proved"])
    assert (
        "not those" in run("check", "bundle", *trusted, "--files", "a.csv", fails=1)["problems"][0]
    )
    assert (
        "not signed"
        in run("check", "bundle", "--authority", folder / "stranger.pem", fails=1)["problems"][0]
    )
    Path("edited").write_text(Path("bundle").read_text().replace("Globex", "Initech"))
    assert "other names" in run("check", "edited", *trusted, fails=1)["problems"][0]
