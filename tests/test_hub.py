"""Downloads, with the real client against a loopback imitation of Hugging Face."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from beamchat.engine import BeamchatError, Engine, scheduler
from beamchat.models import resources
from beamchat.models.catalog import ENGLISH, find_model, on_hub

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        status, code = server.refusal or (200, "")
        if not (body := server.files.get(path.rpartition("/")[2], b"")):
            status, code = server.refusal or (404, "EntryNotFound" if path.endswith(".json") else "")
        self.send_response(status)
        headers = {"X-Error-Code": code, "X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_pretrained, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.refusal = [], None
        server.files = {path.name: path.read_bytes() for path in tiny_pretrained.iterdir()}
        server.files |= {"modeling.py": b"raise SystemExit", "pytorch_model.bin": b"pickle"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        settings = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_CACHE": str(tmp_path / "hub")}
        for name, value in (settings | {"HF_HUB_OFFLINE": False}).items():
            monkeypatch.setattr(constants, name, value)
        yield server
        server.shutdown()


def test_tests_are_offline_and_away_from_the_developers_downloads_and_token():
    assert constants.is_offline_mode()
    assert all(Path(path).is_relative_to(Path.home()) for path in (constants.HF_HUB_CACHE, constants.HF_TOKEN_PATH))


def test_a_model_is_fetched_once_without_its_code_or_pickles(hub, tiny_pretrained, cache_dir):
    expected = Engine(tiny_pretrained, cache_dir=cache_dir).reply("hi", max_length=3).candidates
    assert Engine("hf:owner/name", cache_dir=cache_dir).reply("hi", max_length=3).candidates == expected
    assert not [path for path in hub.asked if path.endswith((".py", ".bin"))]
    hub.asked.clear()
    assert Engine("hf:owner/name", cache_dir=cache_dir).reply("hi", max_length=3).candidates == expected
    assert hub.asked == []


def test_a_download_that_was_cut_short_goes_on(hub):
    (find_model("hf:owner/name").path / "model.safetensors").unlink()
    assert not find_model("hf:owner/name").missing


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((401, "GatedRepo"), "it is gated"),
        ((404, "RepoNotFound"), "no such repository"),
        ((404, "RevisionNotFound"), "no such revision"),
        ((403, ""), "status 403"),
    ],
)
def test_a_refusal_is_explained(hub, refusal, message):
    hub.refusal = refusal
    with pytest.raises(BeamchatError, match=f"Cannot download owner/name: .*{message}"):
        find_model("hf:owner/name")


def test_no_network_is_explained(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(BeamchatError, match="cannot be reached"):
        find_model("hf:owner/name")


def test_a_repository_without_safetensors_is_explained(hub):
    del hub.files["model.safetensors"]
    with pytest.raises(BeamchatError, match="safetensors only"):
        find_model("hf:owner/name")


@pytest.mark.parametrize(("lack", "message"), [("free_memory", "MB of memory"), ("free_disk", "MB in"), (None, "gpt2")])
def test_a_model_that_cannot_run_here_costs_no_large_download(hub, monkeypatch, lack, message):
    if lack:
        monkeypatch.setattr(resources, lack, lambda *_: 0)
    else:
        hub.files["config.json"] = b'{"model_type": "gpt2"}'
    with pytest.raises(BeamchatError, match=message):
        find_model("hf:owner/name")
    assert all(path.endswith("config.json") for path in hub.asked)


def test_a_failed_download_is_not_tried_again_at_once(hub, cache_dir, monkeypatch):
    engine, hub.refusal = Engine("hf:owner/name", cache_dir=cache_dir), (403, "")
    for _ in range(2):
        with pytest.raises(BeamchatError, match="403"):
            engine.reply("hi")
        hub.refusal = None
    later = scheduler.time.monotonic() + scheduler.FIRST_BACK_OFF
    monkeypatch.setattr(scheduler, "time", type("Clock", (), {"monotonic": lambda: later}))
    assert engine.reply("hi", max_length=1).text


def test_the_default_is_pinned_and_a_name_may_give_a_revision():
    assert len(on_hub(ENGLISH)[1]) == 40
    assert on_hub("hf:owner/name@v1.0") == ("owner/name", "v1.0")


@pytest.mark.parametrize("name", ["hf:", "hf:name", "hf:../name", "hf:a/b/c", "hf:a/b c"])
def test_a_malformed_name_is_refused(name):
    with pytest.raises(BeamchatError, match="write hf:<owner>/<name>"):
        find_model(name)


def test_a_model_that_cannot_chat_costs_no_large_download(hub):
    hub.files["tokenizer_config.json"] = b"{}"
    with pytest.raises(BeamchatError, match="no chat template"):
        find_model("hf:owner/name")
    assert not [path for path in hub.asked if path.endswith(".safetensors")]
