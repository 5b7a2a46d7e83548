"""Fetching a bundle by its name, from a stand-in for Hugging Face on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants, hf_api

from tflgpu.tools.common import UsageError
from tflgpu.tools.files.hub import local_model

REPOSITORIES = {
    "some/chat": {
        "chat_q8.litertlm": b"eight bits",
        "chat_q4.litertlm": b"four",
        "chat-gpu.litertlm": b"g",
        "chat_sm8750.litertlm": b"n",
        "chat.task": b"t",
    },
    "some/torch": {"model.safetensors": b"weights"},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")
        files = REPOSITORIES.get("/".join(parts[1:3]))
        if files is None:
            data, headers = b"", {"X-Error-Code": "RepoNotFound"}
        elif parts[3] == "tree":
            tree = [{"type": "file", "path": n, "size": len(d), "oid": n} for n, d in files.items()]
            data, headers = json.dumps(tree).encode(), {}
        else:
            data = files[parts[-1]]
            headers = {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha256(data).hexdigest()}
        self.send_response(404 if files is None else 200)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_the_smallest_bundle_that_runs_is_fetched_and_kept(hub, capsys, monkeypatch):
    assert local_model("some/chat").read_bytes() == b"four"
    assert "for chat_q8.litertlm, chat.task, name some/chat/FILE" in capsys.readouterr().err
    assert local_model("some/chat/chat.task").read_bytes() == b"t"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert local_model("some/chat").read_bytes() == b"four"


def test_a_repository_without_a_bundle_says_how_to_make_one(hub):
    with pytest.raises(UsageError, match=r'convert it with litert-torch: export\("some/torch"'):
        local_model("some/torch")
    with pytest.raises(UsageError, match="neither a file nor a repository"):
        local_model("some/typo")
    assert not local_model("models/typo.litertlm").exists()
