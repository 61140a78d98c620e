import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from datasets import Dataset

import dip_hf
from tests.support import data

QUICK = ("--rate", 0.1, "--selection", "random")
MARK = ("mark", "in.csv", "-o", "out.csv", "--key", "owner.key", *QUICK)


@pytest.fixture(autouse=True)
def source(run):
    data.texts().to_csv("in.csv")


def model_of(path):
    return data.bag_of_words(Dataset.from_csv(str(path), keep_in_memory=True))


def answer_queries(run, model):
    run("queries", "--key", "owner.key", "-o", "queries.jsonl")
    queries = [json.loads(line) for line in Path("queries.jsonl").read_text().splitlines()]
    answers = model.predict([query["input"] for query in queries]).tolist()
    return [query | {"answer": answer} for query, answer in zip(queries, answers, strict=True)]


def write_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def test_from_a_file_to_evidence_that_a_third_party_checks(run):
    promised = run("commit", "in.csv", "--draft", "draft", *QUICK)["commitment"]
    assert "marks" in run(*MARK, "--draft", "draft", "--nonce", "n", "--marks", 9, fails=True)
    assert run(*MARK, "--draft", "draft", "--nonce", "n")["commitment"] == promised
    write_lines("answers.jsonl", answer_queries(run, model_of("out.csv"))[::-1])
    files = ("--html", "report.html", "--evidence", "evidence.json")
    report = run("verify", "--key", "owner.key", "--answers", "answers.jsonl", *files)
    assert report["detected"] and promised in Path("report.html").read_text()
    assert {"p_value", "p_label", "p_distribution", "wsr", "ds"} <= report.keys()

    checked = run("check", "evidence.json", "--commitment", promised, "--nonce", "n")
    assert checked["holds"] and checked["p_value"] == report["p_value"] and checked["nonce"] == "n"
    assert not run("check", "evidence.json", "--commitment", "0" * 64, fails=1)["holds"]
    evidence = dip_hf.Evidence.load("evidence.json")
    assert evidence.replay(model_of("out.csv").predict).p_value == report["p_value"]
    assert not evidence.replay(model_of("in.csv").predict).detected

    bundle = json.loads(Path("evidence.json").read_text())
    write_lines("forged.json", [bundle | {"answers": [0] * 100}])
    assert (
        "claims 'detected'" in run("check", "forged.json", "--nonce", "n", fails=1)["problems"][0]
    )
    bundle["key"]["targets"].reverse()
    write_lines("forged.json", [bundle])
    assert "altered" in run("check", "forged.json", fails=True)


def test_recorded_answers_in_every_form(run):
    run(*MARK)
    records = answer_queries(run, model_of("out.csv"))
    Path("bare.json").write_text(json.dumps([record["answer"] for record in records], indent=1))
    rows = "".join(f"{record['id']}; {record['answer']}\r\n" for record in records)
    Path("sheet.csv").write_text(f"\ufeffAudit\r\n\r\nID;Answer\r\n{rows};\r\n")
    write_lines("lines.jsonl", records)
    verdicts = [
        run("verify", "--key", "owner.key", "--answers", name)["p_value"]
        for name in ("bare.json", "sheet.csv", "lines.jsonl")
    ]
    assert len(set(verdicts)) == 1 and verdicts[0] < 1e-6

    def verify(records, **expected):
        write_lines("other.jsonl", records)
        return run("verify", "--key", "owner.key", "--answers", "other.jsonl", **expected)

    assert verify(records[:50])["verdict"] == "inconclusive"
    assert "two different" in verify([*records, records[0] | {"answer": 9}], fails=True)
    assert "no query of this key" in verify([{"id": "q0-00000000", "answer": 1}], fails=True)
    assert "no field named" in verify([{"id": 0, "input": "x"}], fails=True)


def test_image_queries_are_exported_as_files(run):
    data.mark(data.pictures()).key.save("owner.key")
    run("queries", "--key", "owner.key", "-o", "queries", "--queries", 20)
    lines = Path("queries/queries.jsonl").read_text().splitlines()
    assert len(lines) == 20
    assert all(Path("queries", json.loads(x)["input"]).read_bytes()[1:4] == b"PNG" for x in lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("in.csv", "-o", "in.csv", "--key", "k"), "never overwritten"),
        (("in.csv", "-o", "o.csv", "--key", "in.csv"), "private"),
        (("in.csv", "-o", "o.csv", "--key", "o.csv"), "private"),
        (("in.csv", "-o", "o.parquet", "--key", "k"), "must end in .csv"),
        ((".", "-o", "o", "--key", "../k"), "inside the input"),
        (("in.csv", "-o", "no/o.csv", "--key", "k"), "does not exist"),
        (("data/missing.csv", "-o", "o.csv", "--key", "k"), "no file or folder"),
        (("in.csv", "-o", "o", "--key", "k", "--buyers", "a,../b"), "name"),
    ],
)
def test_unsafe_paths_are_refused(run, arguments, message):
    before = Path("in.csv").read_bytes()
    assert message in run("mark", *arguments, *QUICK, fails=True)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert Path("in.csv").read_bytes() == before


def test_a_key_among_the_data_is_not_copied_into_a_release(run, release):
    Path("set").mkdir()
    Path("in.csv").rename("set/train.csv")
    release.key.save("set/notes.bin")
    assert "private dip-hf file" in run(
        "mark", "set", "-o", "out", "--key", "k", *QUICK, fails=True
    )


def dip_hf_process(*arguments, before="", **options):
    code = f"import sys; {before}\nfrom dip_hf.cli import program; sys.exit(program())"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def test_a_full_disk_leaves_nothing():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = dip_hf_process(*MARK, preexec_fn=small_disk)
    assert done.returncode == 2 and "no room for out.csv" in done.stderr
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_a_kill_leaves_no_output_and_the_key_comes_first():
    done = dip_hf_process(
        *MARK, before="import os; os.utime = lambda *a, **k: os.kill(os.getpid(), 9)"
    )
    assert done.returncode == -9
    assert not Path("out.csv").exists() and dip_hf.Key.load("owner.key").marks


def test_help_and_recorded_answers_import_nothing_heavy(run):
    run(*MARK)
    write_lines("answers.jsonl", [0] * 100)
    for arguments, absent in (
        (["--help"], ("numpy", "pydantic")),
        (["verify", "--key", "owner.key", "--answers", "answers.jsonl"], ("torch", "datasets")),
    ):
        done = dip_hf_process(*arguments, before=f"sys.modules.update(dict.fromkeys({absent}))")
        assert done.returncode == 0, done.stderr


def test_a_new_version(run):
    run(*MARK)
    data.texts(500, seed=1).to_csv("more.csv", header=False)
    Path("v2.csv").write_bytes(Path("in.csv").read_bytes() + Path("more.csv").read_bytes())
    assert run("mark", "v2.csv", "-o", "out2.csv", "--extend", "owner.key")["rows_changed"] > 170
    assert Path("out2.csv").read_bytes().startswith(Path("out.csv").read_bytes())


def test_a_leaked_half_and_a_model_are_traced_to_one_buyer(run):
    run("mark", "in.csv", "-o", "copies", "--key", "keys", "--buyers", "ann, bo,cy", "--rate", 0.1)
    Dataset.from_csv("copies/bo/in.csv", keep_in_memory=True).shuffle(0).take(750).to_json(
        "leak.jsonl"
    )
    assert run("trace", "--keys", "keys", "--leak", "leak.jsonl")["buyers"] == ["bo"]
    assert run("trace", "--keys", "keys", "--leak", "in.csv")["buyers"] == []
    keys = {path.stem: dip_hf.Key.load(path) for path in Path("keys").glob("*.key")}
    model = model_of("copies/cy/in.csv").predict
    best = dip_hf.trace(keys, model).leads[0]
    # Two files and one model were traced, each over three keys.
    assert (best.buyer, best.p_value) == ("cy", dip_hf.verify(keys["cy"], model, looks=9).p_value)


@pytest.mark.parametrize("make", [data.corpus, data.chats, data.pictures, data.scored_texts])
def test_leaks_of_every_task_are_traced(make):
    calls = []
    copies = dip_hf.mark_copies(
        make(),
        ["a", "b"],
        rate=0.2,
        encoder=lambda x: calls.append(len(x)) or [[n] for n in range(len(x))],
    )
    keys = {buyer: copy.key for buyer, copy in copies.items()}
    assert dip_hf.trace(keys, leak=copies["b"].dataset.shuffle(0).take(500)).buyers == ["b"]
    assert sum(calls) <= len(make())


def test_the_demo(run):
    result = run("demo")
    assert result["marked"]["detected"] and result["clean"]["p_value"] > 1e-5
