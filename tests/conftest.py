import json
import os
import random
import secrets

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["HF_HUB_DISABLE_XET"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")

import datasets
import pytest
from hypothesis import HealthCheck, settings

from dip_hf import cli
from tests.support import data

datasets.disable_progress_bars()
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded_secrets(monkeypatch):
    """Fresh secrets still differ from each other, and are the same in every run of a test."""
    rng, fresh = random.Random(1), secrets.token_hex
    monkeypatch.setattr(
        secrets,
        "token_hex",
        lambda size=None: rng.randbytes(32).hex() if size == 32 else fresh(size),
    )


@pytest.fixture(scope="session")
def release():
    """Text in four classes, marked."""
    return data.mark(data.texts())


@pytest.fixture(scope="session")
def thief(release):
    return data.bag_of_words(release.dataset)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run `dip-hf` in a temporary folder. Gives its JSON, or its message if it `fails`."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, fails=False):
        status = cli.main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert status == (2 if fails is True else fails), err
        return err if fails is True else json.loads(out)

    return command
