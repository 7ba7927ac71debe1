"""The real hub client against a loopback server. It reads its settings at import, hence the subprocesses."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "ab" * 20
FILES = {"config.json": b"{}", "model.safetensors": b"new", "pytorch_model.bin": b"old", "onnx/x.json": b"{}"}
SCRIPT = """
import sys, metal
from metal.backends.hf.hub import ModelFiles
for name in sys.argv[1:]:
    try:
        before = ModelFiles(name).version()
        folder = ModelFiles(name).fetch_for_transformers()
        print(before, ModelFiles(name).version(), *sorted(path.name for path in folder.iterdir()))
    except metal.MetalError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        path, status, headers, body = self.path.partition("?")[0], 200, {"X-Repo-Commit": COMMIT}, b""
        if "/some/gated" in path:
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        elif "/resolve/" in path and path.endswith(self.server.refused):
            status, headers = 403, {}
        elif "/some/model" not in path:
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif "/tree/" in path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": _digest(name)}
                for name, data in FILES.items()
            ]
            body = json.dumps(entries).encode()
        elif "/resolve/" in path:
            name = path.split("/", 5)[5]
            body, headers["ETag"] = FILES[name], _digest(name)
        else:
            body = json.dumps(
                {"id": "some/model", "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]}
            ).encode()
        self.send_response(status)
        for header, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _digest(name):
    return hashlib.sha1(name.encode()).hexdigest()


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths, server.refused = [], ()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fetch(hub, tmp_path, *names, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path),
        **variables,
    }
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *names], env=environment, capture_output=True, text=True
    )
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_a_download_keeps_the_version_takes_one_format_and_then_works_offline(hub, tmp_path):
    expected = f"{COMMIT} {COMMIT} config.json model.safetensors"
    assert fetch(hub, tmp_path, "some/model") == [expected]
    hub.paths.clear()
    found, missing = fetch(hub, tmp_path, "some/model", "some/other", HF_HUB_OFFLINE="1")
    assert found == expected
    assert missing.startswith("Could not download 'some/other'")
    assert not hub.paths


def test_no_network_gives_one_line(hub, tmp_path):
    hub.shutdown()
    hub.server_close()
    [message] = fetch(hub, tmp_path, "some/model")
    assert "Check the network" in message


def test_unknown_and_gated_models_are_explained(hub, tmp_path):
    unknown, gated = fetch(hub, tmp_path, "some/typo", "some/gated")
    assert "offers no model of that name" in unknown
    assert "is gated" in gated


def test_half_a_download_is_not_taken_for_a_whole_one(hub, tmp_path, monkeypatch):
    shards = [f"model-0000{part}-of-00002.safetensors" for part in (1, 2)]
    monkeypatch.delitem(FILES, "model.safetensors")
    for name in shards:
        monkeypatch.setitem(FILES, name, name.encode())
    hub.refused = (shards[1],)
    first, second = fetch(hub, tmp_path, "some/model", "some/model")
    assert list(tmp_path.glob(f"hub/*/snapshots/*/{shards[0]}"))
    assert first == second
    assert "refused one of its files (HTTP 403)" in second
    hub.refused = ()
    assert fetch(hub, tmp_path, "some/model")[0].endswith(" ".join(shards))
