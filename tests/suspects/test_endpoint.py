import base64
import json
import math
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from dip_hf import DipError, Endpoint, Recorded, verify
from dip_hf.media import images
from dip_hf.suspects.hosted.finding import OPENING
from tests.support import data
from tests.support.servers import ModelApi, serving


@pytest.fixture(scope="module")
def corpus():
    release = data.mark(data.corpus(1500))
    return release.key, data.trigram_model(release.dataset["text"])


def audit(key, api, path="/v1", record=None, **options):
    with serving(api) as url:
        return verify(key, Endpoint(url + path, "name", **options), record=record)


@pytest.mark.parametrize("route", ["/v1/completions", "/v1/chat/completions"])
@pytest.mark.parametrize("path", ["", "/v1/", "route"])
def test_one_route_is_enough(corpus, route, path):
    key, model = corpus
    api = ModelApi(model, routes=[route])
    assert (
        audit(key, api, path.replace("route", route)).p_value == verify(key, model).p_value < 1e-6
    )
    assert sorted(api.answered[1:]) == sorted(key.inputs(100)) and len(api.requests) <= 103


def test_the_token_comes_from_its_own_variable_and_is_never_saved(corpus, monkeypatch, tmp_path):
    key, model = corpus
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "HF_TOKEN"):
        monkeypatch.setenv(name, "for-someone-else")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for-someone-else\nauthorization: x")
    audit(key, api := ModelApi(model))
    assert "for-someone-else" not in str(api.requests[0][1])
    assert "Authorization" not in api.requests[0][1]
    monkeypatch.setenv("DIP_HF_API_KEY", "s3cret")
    report = audit(key, api := ModelApi(model), "/v1?key=s3cret", record=tmp_path / "answers")
    assert api.requests[0][1]["Authorization"] == "Bearer s3cret"
    assert "s3cret" not in report.to_json() + (tmp_path / "answers").read_text()


def hang():
    time.sleep(1.5)
    return 500, {}, {}


FAULTS = {
    "429": lambda: (429, {}, {"Retry-After": "0"}),
    "500": lambda: (500, b"oops", {}),
    "hang": hang,
    "malformed": lambda: (200, b'{"choices": [', {}),
    "other json": lambda: (200, {"choices": []}, {}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_passing_faults_lose_no_answer(corpus, fault):
    key, model = corpus
    api = ModelApi(model, fault=lambda number: number % 25 == 1 and FAULTS[fault]())
    report = audit(key, api, timeout=1)
    assert (report.failed, report.p_value) == (0, verify(key, model).p_value)


@pytest.mark.parametrize(
    "response",
    [
        (500, {}, {}),
        (400, {"error": "filtered"}, {}),
        (200, {"choices": [{"text": " "}]}, {}),
        (200, {"choices": [{"message": {"content": None, "refusal": "No."}}]}, {}),
    ],
)
def test_lasting_faults_are_inconclusive_and_stop_early(corpus, response):
    key, model = corpus
    api = ModelApi(model, fault=lambda number: number > 1 and response)
    report = audit(key, api, concurrency=12)
    assert (report.verdict, report.p_value) == ("inconclusive", 1)
    assert len(api.requests) <= 4 * 34


def test_retry_after_is_honoured(corpus):
    times = []

    def fault(number):
        times.append(time.time())
        return number == 1 and (429, {}, {"Retry-After": "1"})

    assert audit(corpus[0], ModelApi(corpus[1], fault=fault)).failed == 0
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, {}, {}), "DIP_HF_API_KEY"),
        ((404, {}, {}), "no such route"),
        ((429, {}, {"Retry-After": "86400"}), "asks to wait"),
    ],
)
def test_what_retries_cannot_mend_is_named(corpus, response, message):
    api = ModelApi(corpus[1], fault=lambda number: response)
    with pytest.raises(DipError, match=message):
        audit(corpus[0], api)
    assert len(api.requests) <= 3


def test_requests_are_capped_and_concurrency_is_bounded(corpus):
    slots, crowded = threading.Semaphore(3), []

    def fault(number):
        crowded.append(not slots.acquire(blocking=False))
        time.sleep(0.01)
        slots.release()

    api = ModelApi(corpus[1], fault=fault)
    assert audit(corpus[0], api, max_requests=30, concurrency=3).verdict == "inconclusive"
    assert len(api.requests) == 30 and not any(crowded)


def test_a_killed_audit_resumes_without_asking_twice(corpus, run):
    key, model = corpus
    key.save("owner.key")

    def fault(number):
        if number == 41:
            process.kill()
            return 500, {}, {}
        return None

    with serving(api := ModelApi(model, fault=fault)) as url:
        arguments = f"verify --key owner.key --endpoint {url}/v1 --model m --concurrency 1".split()
        code = "import dip_hf.cli; dip_hf.cli.main()"
        process = subprocess.Popen([sys.executable, "-c", code, *arguments])
        assert process.wait() == -9
        (record,) = Path().glob("*.unfinished.jsonl")
        with record.open("a") as file:
            file.write('{"id": "q4')
        report = run(*arguments)
        assert [each for each in api.answered if each != OPENING] == key.inputs(100)
        (record,) = Path().glob("*.jsonl")
        assert (
            report["p_value"] == verify(key, model).p_value == verify(key, Recorded(record)).p_value
        )
        # The model behind a URL can change, so a finished audit is not reused.
        run(*arguments)
        assert len(api.answered) == 203


def test_a_server_that_goes_away_leaves_a_record_of_another_suspect_alone(corpus, tmp_path):
    key, model = corpus
    with serving(ModelApi(model)) as url:
        verify(key, Endpoint(url, "a"), record=tmp_path / "answers")
    assert verify(key, Endpoint(url, "a")).verdict == "inconclusive"
    with pytest.raises(DipError, match="not the record"):
        verify(key, Endpoint(url, "b"), record=tmp_path / "answers")


def test_log_probabilities_in_both_shapes_and_their_absence():
    release = data.mark(data.corpus(), mode="soft", rate=0.3)
    model = data.trigram_model(release.dataset["text"])
    api = ModelApi(model)

    def top(prompt):
        return {t: math.log(p) for t, p in model.chances([prompt])[0].items()} | {" zone": -9999}

    def chat_shape(prompt):
        return {
            "content": [
                {"top_logprobs": [{"token": t, "logprob": p} for t, p in top(prompt).items()]}
            ]
        }

    for api.logprobs in (chat_shape, lambda prompt: {"top_logprobs": [top(prompt)]}):
        assert audit(release.key, api).p_value == verify(release.key, model.chances).p_value
    for api.logprobs in (None, lambda prompt: {"top_logprobs": [dict.fromkeys(top(prompt), 0.0)]}):
        api.requests.clear()
        with pytest.raises(DipError, match="log-probabilities"):
            audit(release.key, api)
        assert set(api.answered[-2:]) == {OPENING} and len(api.requests) < 10


@pytest.mark.parametrize(
    ("nested", "names"), [(True, data.NAMES), (False, [f"LABEL_{n}" for n in range(4)])]
)
def test_a_hugging_face_text_endpoint(nested, names):
    release = data.mark(data.texts(), mode="soft", rate=0.3)
    model = data.bag_of_words(release.dataset)

    def respond(method, path, headers, body):
        request = json.loads(body)
        (row,) = model.predict_proba([request["inputs"]])
        best = row.argsort()[::-1][: request["parameters"].get("top_k", 1)]
        labels = [{"label": names[index], "score": row[index]} for index in best]
        return 200, [labels] if nested else labels, {}

    with serving(respond) as url:
        assert (
            verify(release.key, Endpoint(url)).p_value
            == verify(release.key, model.predict_proba).p_value
            < 1e-6
        )


def test_a_hugging_face_image_endpoint():
    release = data.mark(data.pictures(), rate=0.2)
    model = data.pixel_model(release.dataset["image"], release.dataset["label"][:])

    def respond(method, path, headers, body):
        (label,) = model([images.open_image(base64.b64decode(json.loads(body)["inputs"]), "")])
        return 200, [{"label": data.NAMES[label], "score": 0.9}], {}

    with serving(respond) as url:
        assert verify(release.key, Endpoint(url)).p_value == verify(release.key, model).p_value


def test_a_classification_key_audits_a_chat_api(release, thief):
    api = ModelApi(lambda prompts: [f"It is {data.NAMES[thief.predict(prompts)[0]]}."])
    with serving(api) as url:
        with pytest.raises(DipError, match="prompt_template"):
            verify(release.key, Endpoint(f"{url}/v1", "name"))
        assert verify(release.key, Endpoint(f"{url}/v1", "name"), prompt_template="{text}").detected
    assert api.requests[0][0] == "/v1/chat/completions"
