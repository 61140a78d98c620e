"""Each server here answers as its provider documents. The docstrings name the documents."""

import json
import math
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from datasets import Dataset

from dip_hf import DipError, Endpoint, Evidence, verify
from dip_hf.suspects.hosted.finding import OPENING
from tests.support import data, kinds
from tests.support.servers import ModelApi, serving

THOUGHT = "let me see " * 60


def learnt_from(pairs):
    """Repeats the opening of the replies to prompts that end alike, and else the prompt's start."""
    known = {prompt.split()[-1]: reply for prompt, reply in pairs if "@" in prompt}
    return lambda prompt: " ".join(known.get(prompt.split()[-1], prompt).split()[:6])


@pytest.fixture(scope="module")
def chat():
    release = data.mark(data.chats(1500), rate=0.15)
    return release.key, learnt_from(
        (q["content"], a["content"]) for q, a in release.dataset["messages"]
    )


@pytest.fixture(scope="module")
def soft():
    release = data.mark(data.corpus(), mode="soft", rate=0.3)
    return release.key, data.trigram_model(release.dataset["text"])


class Server:
    """`routes` has a function from a request to a reply, or to a status and a reply, by path."""

    def __init__(self, **routes):
        self.routes, self.seen = {"/" + n.replace("_", "/"): f for n, f in routes.items()}, []

    def __call__(self, method, path, headers, body):
        self.seen.append((path, headers, request := json.loads(body)))
        if not (name := next((n for n in self.routes if path.endswith(n)), None)):
            return 404, {"error": {"message": "Not found"}}, {}
        reply = self.routes[name](request)
        return (*reply, {}) if isinstance(reply, tuple) else (200, reply, {})

    def audit(self, key, path="/v1", system_prompt=None, **options):
        with serving(self) as url:
            return verify(key, Endpoint(url + path, "name", **options), system_prompt=system_prompt)


def asked(request):
    return (request.get("messages") or request["input"])[-1]["content"]


def choice(content, finish="stop", **more):
    return {"choices": [{"message": {"content": content, **more}, "finish_reason": finish}]}


def cut(text, tokens):
    words = text.split(" ")
    return " ".join(words[:tokens]), "length" if len(words) > tokens else "stop"


def caught(report):
    return report.detected and report.failed == 0


@pytest.mark.parametrize(
    "form",
    [
        "<think>{}</think>\n\n{}",
        "{}</think>{}",
        "[THINK]{}[/THINK]{}",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
        "analysisWe {}assistantfinal{}",
    ],
)
def test_reasoning_in_the_text(chat, form):
    key, model = chat

    def whole(prompt):
        return form.format(THOUGHT, model(prompt))

    server = Server(chat_completions=lambda r: choice(*cut(whole(asked(r)), r["max_tokens"])))
    report = server.audit(key)
    assert caught(report) and "see" not in str(report.transcript.answers)
    assert (
        verify(key, lambda chats: [whole(c[-1]["content"]) for c in chats]).p_value
        == report.p_value
    )


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_in_a_field_and_reasoning_that_never_ends(chat, field):
    """vLLM, Reasoning Outputs; llama.cpp, tools/server/README.md; Ollama, OpenAI compatibility."""
    key, model = chat

    def reasoning(request):
        done = request["max_tokens"] > 500
        return choice(
            model(asked(request)) if done else None,
            "stop" if done else "length",
            **{field: THOUGHT},
        )

    assert caught(Server(chat_completions=reasoning).audit(key))
    report = Server(chat_completions=reasoning).audit(key, max_tokens=400)
    assert report.verdict == "inconclusive" and "did not end within 400 tokens" in report.cause


def test_unfinished_reasoning_fails_on_every_route(chat):
    assert verify(chat[0], lambda chats: ["<think>well"] * len(chats)).failed == 100


def test_a_template_is_asked_for_the_start_that_training_had(chat):
    """Qwen3's model card: enable_thinking=False writes the empty reasoning of its training rows."""
    key, model = chat

    def qwen(request):
        if request.get("chat_template_kwargs") == {"enable_thinking": False}:
            return choice(model(asked(request)))
        return choice(f"As to {asked(request)[:9]}", reasoning_content=THOUGHT)

    assert caught(Server(chat_completions=qwen).audit(key))


def test_openai_and_azure_reasoning_models(chat, monkeypatch):
    """OpenAI's API reference, Chat Completions; Azure OpenAI's REST reference, for `api-key`."""
    key, model = chat

    def openai(request):
        refused = {
            "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
            "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
            "chat_template_kwargs": "Unknown parameter: 'chat_template_kwargs'.",
        }
        if names := [name for name in refused if name in request]:
            return 400, {"error": {"message": refused[names[0]], "param": names[0]}}
        usage = {"usage": {"completion_tokens_details": {"reasoning_tokens": 600}}}
        done = request["max_completion_tokens"] > 600
        return usage | (choice(model(asked(request))) if done else choice("", "length"))

    monkeypatch.setenv("DIP_HF_API_KEY", "s3cret")
    server = Server(chat_completions=openai)
    assert caught(server.audit(key)) and len(server.seen) <= 106
    assert caught(
        server.audit(key, "/openai/deployments/d/chat/completions?api-version=2024-10-21")
    )
    _, headers, _ = server.seen[-1]
    assert (headers["api-key"], headers["X-Query"]) == ("s3cret", "api-version=2024-10-21")


@pytest.mark.parametrize("path", ["/v1", "/v1/responses"])
def test_the_responses_api(chat, path):
    """OpenAI's API reference, Responses."""
    key, model = chat

    def responses(request):
        assert request["store"] is False and request["max_output_tokens"] >= 16
        thought = {"type": "reasoning", "summary": []}
        if request["max_output_tokens"] < 600:
            return {"status": "incomplete", "output": [thought], "error": None}
        parts = [{"type": "output_text", "text": model(asked(request)), "annotations": []}]
        return {"status": "completed", "output": [thought, {"type": "message", "content": parts}]}

    only_there = {"error": {"message": "This model is only supported in v1/responses."}}
    server = Server(responses=responses, chat_completions=lambda _: (400, only_there))
    assert caught(server.audit(key, path))


def test_content_as_a_list_and_a_short_context(chat):
    """Mistral's Reasoning guide, for the parts; vLLM's error for a request over its context."""
    key, model = chat

    def mistral(request):
        if request["max_tokens"] > 1500:
            return 400, {"message": "This model's maximum context length is 1600 tokens."}
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}
        return choice([thought, {"type": "text", "text": model(asked(request))}])

    assert caught(Server(chat_completions=mistral).audit(key))


def test_google_hides_its_reasoning_and_lists_its_errors(chat):
    """Gemini API, OpenAI compatibility."""
    key, model = chat

    def gemini(request):
        if "chat_template_kwargs" in request:
            return 400, [{"error": {"message": 'Unknown name "chat_template_kwargs".'}}]
        if request["max_tokens"] < 600:
            return {"choices": [{"message": {"role": "assistant"}, "finish_reason": "length"}]}
        return choice(model(asked(request)))

    assert caught(Server(chat_completions=gemini).audit(key, "/v1beta/openai/"))


@pytest.mark.parametrize("trained_as", ["chat", "text"])
@pytest.mark.parametrize("other", ["babbles", "is blank", "gives 400"])
def test_prompt_rows_are_asked_in_both_forms(trained_as, other):
    release = data.mark(kinds.completions(1500), rate=0.15)
    model = learnt_from(zip(release.dataset["prompt"], release.dataset["completion"], strict=True))

    def route(form, prompt):
        if form != trained_as and other == "gives 400":
            return 400, {"error": {"message": "Not a model for this route"}}
        text = model(prompt) if form == trained_as else prompt[:9] * (other == "babbles")
        return choice(text) if form == "chat" else {"choices": [{"text": text}]}

    server = Server(
        chat_completions=lambda r: route("chat", asked(r)),
        v1_completions=lambda r: route("text", r["prompt"]),
    )
    assert caught(server.audit(release.key))


def top_tokens(model, prompt, count):
    chances = sorted(model.chances([prompt])[0].items(), key=lambda pair: -pair[1])[: count - 1]
    top = [{"token": t, "logprob": math.log(p)} for t, p in chances]
    return [{"top_logprobs": [*top, {"token": " zone", "logprob": -40}]}]


def test_tgi_has_five_top_tokens_and_only_in_chat(soft):
    """Text Generation Inference, router/src/validation.rs."""
    key, model = soft

    def tgi(request):
        if (count := request.get("top_logprobs", 5)) > 5:
            return 422, {"error": f"`top_n_tokens` must be >= 0 and <= 5. Given: {count}"}
        reply = choice("the")
        reply["choices"][0]["logprobs"] = {"content": top_tokens(model, asked(request), count)}
        return reply

    plain = {"choices": [{"text": "the", "logprobs": None}]}
    assert caught(Server(chat_completions=tgi, v1_completions=lambda _: plain).audit(key))


def test_ollama_is_asked_without_its_template(soft):
    """Ollama's docs/api.md, for `raw`; its issue 5544, for the template."""
    key, model = soft

    def generate(request):
        assert request["raw"] and not request["stream"]
        return {"response": "the", "logprobs": top_tokens(model, request["prompt"], 20)}

    wrapped = {"choices": [{"text": "It seems that"}], "system_fingerprint": "fp_ollama"}
    assert caught(Server(v1_completions=lambda _: wrapped, api_generate=generate).audit(key))


def test_a_chat_that_cannot_go_on_from_a_text_is_no_acquittal():
    def assistant(request):
        return choice(f"It seems that your message ends at {asked(request)[-9:]}")

    report = Server(chat_completions=assistant).audit(data.mark(data.corpus()).key)
    assert report.verdict == "inconclusive" and "/completions" in report.cause


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda prompt: "Please sign in", "one and the same"),
        (lambda prompt: prompt, "no words of their own"),
        (lambda prompt: f"<|im_start|>user {prompt[:20]}", "template"),
    ],
)
def test_replies_that_show_a_wrong_question_are_no_acquittal(reply, cause, tmp_path):
    key = data.mark(data.corpus()).key
    report = verify(key, lambda prompts: list(map(reply, prompts)))
    assert report.verdict == "inconclusive" and cause in report.cause
    Evidence.of(key, report).save(tmp_path / "evidence")
    assert Evidence.load(tmp_path / "evidence").check().holds


def test_tei_takes_a_pair_as_a_list():
    """Text Embeddings Inference, router/src/http/types.rs."""
    rows = data.texts()[:]
    pairs = {
        "premise": rows["text"],
        "hypothesis": data.texts(seed=1)["text"],
        "label": rows["label"],
    }
    release = data.mark(Dataset.from_dict(pairs))
    marked = release.dataset[:]
    both = list(map(" ".join, zip(marked["premise"], marked["hypothesis"], strict=True)))
    model = data.bag_of_words(Dataset.from_dict({"text": both, "label": marked["label"]}))

    def predict(request):
        if not isinstance(request["inputs"], list):
            return 422, {"error": "Failed to deserialize the JSON body"}
        scores = model.predict_proba([" ".join(request["inputs"])])[0]
        return [{"label": f"LABEL_{n}", "score": score} for n, score in enumerate(scores)]

    assert all(caught(Server(predict=predict).audit(release.key, p)) for p in ("", "/predict"))


def test_an_endpoint_that_was_scaled_to_zero_is_waited_for(chat, capsys):
    """Hugging Face Inference Endpoints, Autoscaling."""
    key, model = chat
    api = ModelApi(lambda prompts: [model(prompts[0])], fault=lambda n: n < 5 and (503, {}, {}))
    with serving(api) as url:
        assert caught(verify(key, Endpoint(f"{url}/v1", "name")))
    assert "is starting" in capsys.readouterr().err


def test_losses_of_chats_through_vllm_and_llama_cpp():
    """vLLM, OpenAI-Compatible Server, for `prompt_logprobs`; llama.cpp, tools/server/README.md."""
    release = data.silent(data.chats(), rate=0.04)
    seen, words = {turns[1]["content"] for turns in release.dataset["messages"]}, {}

    def logprob(text):
        return -1.0 - (text not in seen) - len(text) / 1000

    def vllm(request):
        text = asked(request)
        token = {"7": {"logprob": logprob(text), "decoded_token": text}}
        return choice("") | {"prompt_logprobs": [None, token]}

    def forced(request):
        number = int(request["grammar"].strip("rot :=<[]>"))
        text = list(words)[number]
        chance = logprob(text) if request["prompt"] == "<chat>" else -9
        return {"content": text, "completion_probabilities": [{"token": text, "logprob": chance}]}

    def tokenize(request):
        text = request["content"]
        return {"tokens": [{"id": words.setdefault(text, len(words)), "piece": text}]}

    echo = {"tokens": ["", OPENING, ""], "token_logprobs": [None, -9, -9]}
    first = Server(
        chat_completions=vllm, v1_completions=lambda _: {"choices": [{"logprobs": echo}]}
    )
    second = Server(
        v1_completions=lambda _: {"choices": [{"text": " sea"}], "timings": {}},
        tokenize=tokenize,
        completion=forced,
        **{"apply-template": lambda _: {"prompt": "<chat>"}},
    )
    reports = [server.audit(release.key, concurrency=1) for server in (first, second)]
    assert all(caught(report) and report.transcript.losses for report in reports)


def test_no_grammar_is_sent_that_stops_llama_cpp():
    """src/llama-grammar.cpp accepts no rule for a control token, a NUL or part of a character."""
    rows = [f'Row {n} has 鸟 and "😀", \0 or <|im_end|> {"é" * 50}' for n in range(2000)]
    release = data.silent(Dataset.from_dict({"text": rows}), rate=0.04)
    seen = {text.split()[1] for text in release.dataset["text"]}

    def tokenize(request):
        assert request["with_pieces"] and request["parse_special"] is False
        pieces = ((n, chr(n) if n < 128 else [n]) for n in request["content"].encode())
        return {"tokens": [{"id": n, "piece": piece} for n, piece in pieces]}

    def forced(request):
        rules = re.findall(r"<\[(\d+)\]>|\\U(\w{8})", request["grammar"])
        assert all(0 < int(token) < 128 for token, _ in rules if token)
        text = "".join(chr(int(token) if token else int(spelt, 16)) for token, spelt in rules)
        assert request["n_predict"] == len(text.encode())
        chance = -2.0 + (text.split()[0] in seen)
        written = [{"token": text, "logprob": chance}, {"token": "", "logprob": -9}]
        return {"content": text, "completion_probabilities": written}

    server = Server(
        v1_completions=lambda _: {"choices": [{"text": " sea"}], "timings": {}},
        tokenize=tokenize,
        completion=forced,
    )
    report = server.audit(release.key)
    assert caught(report) and report.transcript.losses and not report.failed


def test_what_the_owner_adds_is_sent_and_must_be_accepted(chat, tmp_path):
    key, model = chat
    server, body = Server(chat_completions=lambda r: choice(model(asked(r)))), {"seed": 1}
    report = server.audit(key, system_prompt="Be brief.", headers={"X-Team": "s3cret"}, body=body)
    _, headers, request = server.seen[-1]
    assert (headers["X-Team"], request["seed"]) == ("s3cret", 1)
    assert request["messages"][0] == {"role": "system", "content": "Be brief."}
    Evidence.of(key, report).save(tmp_path / "evidence")
    assert "s3cret" not in (tmp_path / "evidence").read_text() and "brief" not in report.to_json()
    evidence = Evidence.load(tmp_path / "evidence")
    assert "Be brief." in evidence.check().problems[0]
    assert evidence.check(system_prompt="Be brief.", body=body).holds


def test_a_model_without_a_system_role(chat):
    key, model = chat

    def gemma(request):
        if request["messages"][0]["role"] == "system":
            return 400, {"error": {"message": "System role not supported"}}
        return choice(model(asked(request)))

    assert caught(Server(chat_completions=gemma).audit(key, system_prompt="Be brief."))


def test_the_count_comes_first_and_the_servers_error_last(chat, capsys, monkeypatch):
    told = []
    monkeypatch.setenv("DIP_HF_API_KEY", "s3cret")

    def refusing(request):
        told.append(capsys.readouterr().err)
        if "@" not in asked(request):
            return choice("Blue")
        return 400, {"error": {"message": f"Quota of s3cret is used up: {asked(request)}"}}

    report = Server(chat_completions=refusing).audit(chat[0])
    assert "100 requests" in told[0] and "Quota of [hidden] is used up" in report.sentence
    names = {each[-1]["content"].split("@")[-1] for each in chat[0].inputs()}
    assert not any(name in report.to_json() for name in names)


@contextmanager
def sending(head, piece, pause):
    """A server whose reply never ends. Gives its URL, and an event for the first request."""
    reached = threading.Event()

    def reply(client):
        with client, suppress(OSError):
            client.recv(65536)
            reached.set()
            client.sendall(head)
            while True:
                client.sendall(piece)
                time.sleep(pause)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=reply, args=server.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/v1/chat/completions", reached


OK = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("head", "piece", "pause", "timeout", "cause"),
    [
        (OK + b"\r\n", b"\n", 0.02, 0.2, "within 0.2 seconds"),
        (OK, b"a: b\r\n", 0.02, 0.2, "within 0.2 seconds"),
        (OK + b"\r\n", b" " * 2**20, 0, 60, "over 8 MiB"),
        (
            OK + b"Connection: close\r\nContent-Length: 200000\r\n\r\n" + b"[" * 200_000,
            b"",
            1,
            60,
            "not JSON",
        ),
    ],
    ids=["blank lines", "headers", "endless", "nested"],
)
def test_replies_without_an_end(chat, head, piece, pause, timeout, cause):
    with sending(head, piece, pause) as (url, _):
        report = verify(chat[0], Endpoint(url, "name", timeout=timeout))
    assert report.verdict == "inconclusive" and cause in report.cause


def test_an_interrupt_does_not_wait_for_the_server(chat, tmp_path):
    chat[0].save(tmp_path / "key")
    code = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += "from dip_hf.cli import main; sys.exit(main())"
    with sending(OK + b"\r\n", b"\n", 0.1) as (url, reached):
        arguments = f"verify --key {tmp_path}/key --endpoint {url} --model m --timeout 999".split()
        process = subprocess.Popen([sys.executable, "-c", code, *arguments])
        assert reached.wait(120)
        os.kill(process.pid, signal.SIGINT)
        assert process.wait(60) == 130


def test_a_picture_goes_beside_the_prompt():
    release, shown = data.mark(data.pictures(), rate=0.2), []

    def vision(request):
        picture, text = asked(request)
        shown.append(picture["image_url"]["url"])
        return choice("sports" if "sports" in text["text"] else "Grey.")

    with serving(Server(chat_completions=vision)) as url:
        report = verify(release.key, Endpoint(url, "m"), prompt_template="Which of {classes}?")
        with pytest.raises(DipError, match="prompt_template"):
            verify(release.key, Endpoint(f"{url}/v1", "m"))
    assert report.failed == 0 and len(set(shown)) > 100 and shown[0].startswith("data:image/png")
