"""`gpu-serve`, driven by the `openai` package on loopback, with LiteRT running the signatures."""

import gc
import http.client
import json
import socket
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from string import ascii_lowercase

import numpy as np
import openai
import pytest
import uvicorn
from support import litert_engine
from support.bundles import PIECES, bundle, embedding_bundle, embedding_of, speaker
from support.language_models import TinyModel

from tflgpu.api import LanguageModel
from tflgpu.tools.gpu_serve import main
from tflgpu.tools.gpu_serve.app import make_app
from tflgpu.tools.gpu_serve.guard import MOST_BODY_BYTES

ANSWER = "I am a tiny model."
ASKED = {"model": "tiny", "messages": [{"role": "user", "content": "Who"}]}
ENDLESS = TinyModel(vocabulary=len(PIECES), capacity=256, layers=1)


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    return litert_engine.install(monkeypatch)


@contextmanager
def serving(*files, api_key=None, queue=32):
    models = dict(zip(("tiny", "other"), map(LanguageModel, files), strict=False))
    server = uvicorn.Server(uvicorn.Config(make_app(models, api_key, queue), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        transport = openai.DefaultHttpxClient(trust_env=False, verify=False)
        try:
            with openai.OpenAI(
                base_url=url, api_key=api_key or "none", max_retries=0, http_client=transport
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def post(client, body, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port)
    data = body if isinstance(body, bytes) else json.dumps(body)
    connection.request(
        "POST", "/v1/chat/completions", data, {"Content-Type": "application/json"} | headers
    )
    return connection


def test_a_chat_is_answered_whole_or_as_a_stream():
    with serving(bundle(speaker()), embedding_bundle()) as client:
        assert [model.id for model in client.models.list()] == ["tiny", "other"]
        whole = client.chat.completions.create(**ASKED, n=1, logprobs=True, top_logprobs=2)
        (choice,) = whole.choices
        assert (choice.message.content, choice.finish_reason) == (ANSWER, "stop")
        assert "".join(each.token for each in choice.logprobs.content) == ANSWER
        assert [len(each.top_logprobs) for each in choice.logprobs.content] == [2] * 6
        assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (10, 7)

        options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 2}
        *chunks, last = client.chat.completions.create(**ASKED, **options)
        assert [chunk.choices[0].delta.content for chunk in chunks] == ["", "I", " am", None]
        assert chunks[-1].choices[0].finish_reason == "length"
        assert last.usage.prompt_tokens_details.cached_tokens == 9

        schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"const": [1]}}}
        held = client.chat.completions.create(**ASKED, response_format=schema)
        assert held.choices[0].message.content == "[1]"

        for form in {}, {"encoding_format": "float"}:
            found = client.embeddings.create(model="other", input=["I am", "Who"], **form)
            expected = [embedding_of("I", " am"), embedding_of("Who")]
            np.testing.assert_allclose([e.embedding for e in found.data], expected, atol=1e-5)


def test_sampling_is_the_bundles_unless_the_request_says_otherwise():
    hot = {"type": "TOP_P", "k": 200, "p": 1, "temperature": 99}
    with serving(bundle(speaker(), sampler_params=hot)) as client:

        def said(**options):
            whole = client.chat.completions.create(**ASKED, max_tokens=8, **options)
            return whole.choices[0].message.content

        assert said(seed=1) == said(seed=1) != ANSWER
        assert said(temperature=0) == ANSWER


def test_each_refusal_has_openais_form():
    long = [{"role": "user", "content": "x" * 99}]
    cases = [
        (ASKED | {"messages": long, "stream": True}, {}, 400, "context_length_exceeded"),
        (ASKED | {"n": 2}, {}, 400, "unsupported_parameter"),
        (ASKED | {"tools": [{"type": "function"}]}, {}, 400, "unsupported_parameter"),
        (ASKED | {"max_tokens": "9"}, {}, 400, "invalid_type"),
        (ASKED | {"top_p": 7}, {}, 400, None),
        (ASKED | {"messages": [{"role": "user", "content": "\ud800"}]}, {}, 400, None),
        (b"{", {}, 400, None),
        (b"", {"Content-Length": str(MOST_BODY_BYTES + 1)}, 413, "request_too_large"),
        (ASKED, {"Content-Type": "text/plain"}, 415, None),
        (ASKED, {"Origin": "http://localhost:3000"}, 403, None),
        (ASKED, {"Sec-Fetch-Site": "same-origin"}, 403, None),
        (ASKED, {"Host": "page.example"}, 403, None),
    ]
    with serving(bundle(speaker())) as client:
        for body, headers, status, code in cases:
            response = post(client, body, **headers).getresponse()
            error = json.load(response)["error"]
            assert (response.status, error["code"]) == (status, code), (body, headers)
            assert error["message"] and error["type"] == "invalid_request_error"
        with pytest.raises(openai.BadRequestError, match="no model here can embed"):
            client.embeddings.create(model="tiny", input="Who")


def test_a_key_is_needed_once_there_is_one(capsys):
    with serving(bundle(speaker()), api_key="secret") as client:
        assert client.chat.completions.create(**ASKED).choices[0].message.content == ANSWER
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="guess").models.list()
    assert main(["m.litertlm", "--host", "0.0.0.0"]) == 1
    assert "needs --api-key" in capsys.readouterr().err


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_the_model_and_the_queue_is_bounded(stream, calls, monkeypatch):
    call, is_busy = litert_engine.Signature.__call__, threading.Event()

    def slow(signature, *arrays):
        is_busy.set()
        time.sleep(0.02)
        return call(signature, *arrays)

    monkeypatch.setattr(litert_engine.Signature, "__call__", slow)
    with serving(bundle(ENDLESS, suppress_tokens={"ids": [2]}), queue=0) as client:
        connection = post(client, ASKED | {"stream": stream})
        assert is_busy.wait(30)
        with pytest.raises(openai.RateLimitError):
            client.chat.completions.create(**ASKED)
        connection.close()
        patient = client.with_options(max_retries=5)
        assert patient.chat.completions.create(**ASKED, max_tokens=1).usage.completion_tokens == 1
    assert len(calls) < ENDLESS.capacity // 2


def test_twenty_clients_get_their_own_answers_and_leave_no_memory_behind():
    file = bundle(ENDLESS, jinja_prompt_template="{{ messages[0].content }}")
    histories = [[{"role": "user", "content": f"I am {name}"}] for name in ascii_lowercase[:20]]
    alone = LanguageModel(file)
    expected = ["".join(alone.chat(history, max_tokens=6)) for history in histories]
    assert len(set(expected)) > 10

    def ask(index):
        asked = {"model": "tiny", "messages": histories[index]}
        if index % 4 == 0:
            post(client, asked | {"stream": index % 8 == 0}).close()
        chunks = client.chat.completions.create(**asked, max_tokens=6, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    def held():
        gc.collect()
        ours = [tracemalloc.Filter(True, each) for each in ("*/api/language/*", "*/gpu_serve/*")]
        own = tracemalloc.take_snapshot().filter_traces(ours)
        return sum(trace.size for trace in own.traces)

    with serving(file) as client, ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, range(20))) == expected
        tracemalloc.start()
        try:
            assert list(pool.map(ask, range(20))) == expected
            assert held() < 40_000
        finally:
            tracemalloc.stop()
