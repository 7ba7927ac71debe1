import os
import sys

import pytest
from click.testing import CliRunner

# Port 9 on loopback refuses at once, so a client without a test server reaches nothing.
NOWHERE = "http://127.0.0.1:9"
PROVIDERS = ("OPENAI_", "GOOGLE_", "GEMINI_", "ANTHROPIC_", "AZURE_")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test gets its own working folder and reply cache, and no real key or endpoint."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METAL_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setenv("COLUMNS", "160")
    for name in [name for name in os.environ if name.startswith(PROVIDERS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{NOWHERE}/v1")
    for name in (
        "GOOGLE_GEMINI_BASE_URL",
        "GOOGLE_VERTEX_BASE_URL",
        "ANTHROPIC_BASE_URL",
        "AZURE_OPENAI_ENDPOINT",
    ):
        monkeypatch.setenv(name, NOWHERE)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(vars(sys.modules[name]).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def cli():
    """Run `metal` in this process. A traceback fails the test."""
    from metal.cli.main import main

    def invoke(*args, input=None):
        return CliRunner().invoke(main, [str(arg) for arg in args], input=input, catch_exceptions=False)

    return invoke


@pytest.fixture
def server():
    from tests.support.server import Server

    with Server() as running:
        yield running
