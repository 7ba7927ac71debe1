import os
from importlib.util import find_spec
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools" / "llamacpp"


@pytest.fixture(scope="session")
def tools():
    if not (TOOLS / "smol.gguf").exists():
        give_up = pytest.fail if os.environ.get("METAL_REQUIRE_LLAMACPP") == "1" else pytest.skip
        give_up("run scripts/setup_llamacpp.sh first")
    return TOOLS


@pytest.fixture(scope="module")
def gguf(tools):
    """The model's path, with llama_cpp importable: the environment's own, or else the borrowed one."""
    with pytest.MonkeyPatch.context() as patch:
        if find_spec("llama_cpp") is None:
            patch.setenv("LLAMA_CPP_LIB_PATH", str(tools / "bindings" / "lib"))
            patch.syspath_prepend(tools / "site")
        yield str(tools / "smol.gguf")
