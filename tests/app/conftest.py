import json
import tempfile
from pathlib import Path

import pytest

from tests.support import apps, data

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"


@pytest.fixture(scope="session")
def app():
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, apps.running(apps.LOCAL, Path(folder)) as running:
        yield running


@pytest.fixture
def reviews(tmp_path):
    rows = [{"text": r["text"], "label": f"{MARKUP}{r['label']}"} for r in data.texts()]
    (path := tmp_path / "reviews.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def audit(release, thief, tmp_path):
    """A key, and a file of a thief's answers."""
    release.key.save(key := tmp_path / "owner.key")
    answers = thief.predict(release.key.inputs()).tolist()
    (path := tmp_path / "thief.json").write_text(json.dumps(answers))
    return key, path
