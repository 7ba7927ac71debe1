"""Finding a GGUF file and reading --param, which need no llama.cpp."""

import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import Mock

import huggingface_hub
import pytest

from metal import MetalError, ModelOptions
from metal.backends.llamacpp import LlamaCppBackend
from metal.backends.llamacpp.files import find_weights

COMMIT = "a" * 40
FILES = [
    "README.md",
    "M-Q4_K_M.gguf",
    "M-IQ4_K_M.gguf",
    "M-f16.gguf",
    "mmproj-f16.gguf",
    "big/M-Q8_0-00001-of-00002.gguf",
    "big/M-Q8_0-00002-of-00002.gguf",
]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for the hub's two calls, and lists them."""
    calls = []

    def model_info(repo, revision):
        calls.append("list")
        if repo != "owner/repo":
            raise OSError("404 Not Found\nand more")
        return SimpleNamespace(
            sha=COMMIT, gguf=None, siblings=[SimpleNamespace(rfilename=file) for file in FILES]
        )

    def download(repo, file, revision):
        calls.append(file)
        path = tmp_path / "hub/models--owner--repo/snapshots" / revision / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"GGUF")
        return str(path)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setitem(sys.modules, "llama_cpp", ModuleType("llama_cpp"))
    return calls


@pytest.mark.parametrize(
    ("wanted", "downloads"),
    [("q4_k_m", FILES[1:2]), ("F16", FILES[3:4]), ("M-f16.gguf", FILES[3:4]), ("Q8_0", FILES[5:])],
)
def test_a_hub_file_is_fetched_once_and_then_needs_no_network(hub, wanted, downloads):
    first, second = (find_weights(f"owner/repo:{wanted}", "main") for _ in range(2))
    assert first.identity() == {"model": f"owner/repo:{downloads[0]}", "weights": COMMIT}
    assert hub == ["list"]
    assert first.fetch().read_bytes() == b"GGUF"
    assert (second.identity(), second.fetch()) == (first.identity(), first.fetch())
    assert hub == ["list", *downloads]


def test_a_quantisation_is_never_chosen_for_the_user(hub):
    with pytest.raises(MetalError, match=r"Choose one file.*M-Q4_K_M\.gguf"):
        find_weights("owner/repo", "main").identity()


def test_the_one_file_on_disk_is_not_taken_for_the_only_one(hub, monkeypatch):
    path = find_weights("owner/repo:F16", "main").fetch()
    with pytest.raises(MetalError, match="Choose one file"):
        find_weights("owner/repo", "main").identity()
    monkeypatch.setattr(huggingface_hub, "model_info", Mock(side_effect=OSError("no network")))
    assert find_weights("owner/repo", "main").fetch() == path


@pytest.mark.parametrize(
    ("template", "revised"), [(b"{{ messages }}", False), (b"{{ messages }}<think>", True)]
)
def test_only_a_model_that_reasons_gets_new_cache_keys(template, revised):
    def string(text):
        return len(text).to_bytes(8, "little") + text

    entry = string(b"tokenizer.chat_template") + (8).to_bytes(4, "little") + string(template)
    Path("m.gguf").write_bytes(b"GGUF" + string(b"<think>") + entry + b"<think>")
    params = LlamaCppBackend("m.gguf", ModelOptions()).identity()["params"]
    released = "n_ctx n_gpu_layers block_tokens decode max_tokens temperature top_p top_k seed".split()
    assert list(params) == released + ["prompting"] * revised


def test_the_alias_says_how_to_give_a_file(hub, monkeypatch):
    backend = LlamaCppBackend(LlamaCppBackend.aliases["llama"], ModelOptions())
    with pytest.raises(MetalError, match=r"\(404 Not Found\).*--llm llamacpp:PATH"):
        backend.identity()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "llama_cpp", None)
        with pytest.raises(MetalError, match=r"(?s)pip install.*llamacpp.*--llm llamacpp:PATH"):
            backend.identity()


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("models/gone.gguf", {}, "There is no file"),
        ("page.gguf", {}, "not a GGUF file"),
        (".", {}, "is a folder"),
        ("page.gguf", {"nctx": 9}, "Did you mean 'n_ctx'"),
        ("page.gguf", {"n_ctx": "big"}, "whole number"),
        ("page.gguf", {"decode": "guess"}, "one of score, generate"),
    ],
)
def test_mistakes_are_named(model, params, message):
    Path("page.gguf").write_text("<html>")
    with pytest.raises(MetalError, match=message):
        LlamaCppBackend(model, ModelOptions(params=params))


def test_identity_follows_the_file_and_the_settings_that_shape_replies():
    def identity(**params):
        return LlamaCppBackend("m.gguf", ModelOptions(params=params)).identity()

    Path("m.gguf").write_bytes(b"GGUF")
    before = identity()
    assert identity(n_threads=3) == before != identity(decode="generate")
    Path("m.gguf").write_bytes(b"GGUF, retrained")
    assert identity() != before
