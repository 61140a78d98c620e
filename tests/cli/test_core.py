"""The core install has no torch."""

import json
import subprocess
import sys

from tests.support import data
from tests.support.servers import ModelApi, serving

WITHOUT_EXTRAS = """
import json, sys
from importlib.machinery import PathFinder

class Without(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        hidden = name in ("torch", "transformers", "accelerate", "peft")
        return None if hidden else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = Without
from dip_hf.cli import main
print([main(arguments.split()) for arguments in json.loads(sys.argv[1])])
"""


def test_what_needs_no_torch_runs_and_the_rest_names_its_extra(tmp_path):
    data.corpus(1500).to_json(tmp_path / "texts.jsonl")
    data.pictures().to_parquet(tmp_path / "pictures.parquet")
    with serving(ModelApi(lambda prompts: [prompts[0][:9]])) as url:
        commands = {
            "demo": 0,
            "mark texts.jsonl -o a.jsonl --key a --rate 0.1": 0,
            "mark pictures.parquet -o b.parquet --key b --rate 0.1 --mode silent": 0,
            f"verify --key a --endpoint {url}/v1 --model m": 0,
            "verify --key a --model gpt2": 2,
            "mark pictures.parquet -o c.parquet --key c --rate 0.2 --trigger ripples": 2,
            "trial texts.jsonl": 2,
        }
        command = [sys.executable, "-c", WITHOUT_EXTRAS, json.dumps([*commands])]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == str([*commands.values()]), done.stderr
    assert done.stderr.count("dip-hf[models]") == 2 and "dip-hf[train]" in done.stderr
