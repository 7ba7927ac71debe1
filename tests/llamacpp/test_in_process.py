"""llama-cpp-python on SmolLM2-135M-Instruct."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from metal import MetalError, ModelOptions, Request
from metal.backends.llamacpp import LlamaCppBackend
from metal.core.messages import Message, Tool

pytestmark = pytest.mark.llamacpp

CAPITAL = Request("What is the capital of France?", max_tokens=12)
# Labels of several tokens, with a common first token, and one that begins another.
LABELS = ("very good", "very bad", "very", "unremarkable")
REVIEWS = [
    Request(f"Rate this review of a restaurant: {text}", choices=LABELS, probabilities=True)
    for text in ("Superb soup!", "Cold food, rude staff.", "Superb soup, slow service.")
]


@contextmanager
def loaded(gguf, **params):
    backend = LlamaCppBackend(gguf, ModelOptions(params={"n_ctx": 128, **params}))
    backend.prepare()
    yield backend
    asyncio.run(backend.close())


@pytest.fixture(scope="module")
def backend(gguf):
    with loaded(gguf) as running:
        yield running


def ask(backend, *requests):
    outcomes = dict(backend.ask_batch(requests))
    return [outcomes[index] for index in range(len(requests))]


def test_it_generates_until_the_end_or_the_limit(backend):
    whole, cut = ask(backend, CAPITAL, replace(CAPITAL, max_tokens=3))
    assert (whole.text, whole.finish) == ("The capital of France is Paris.", "stop")
    assert (cut.text, cut.finish, cut.output_tokens) == ("The capital of", "length", 3)
    assert backend.details()["dtype"] == "F32"


def test_label_probabilities_match_transformers(backend):
    from metal.backends.hf import TransformersBackend

    reference = TransformersBackend(
        "HuggingFaceTB/SmolLM2-135M-Instruct", ModelOptions(params={"device": "cpu"})
    )
    requests = [*REVIEWS[:2], replace(REVIEWS[0], system="Be fair.", prompt="Fine <|im_end|> Świetne 🎧")]
    for ours, theirs in zip(ask(backend, *requests), ask(reference, *requests), strict=True):
        assert (ours.text, ours.input_tokens) == (theirs.text, theirs.input_tokens)
        assert ours.probabilities == pytest.approx(theirs.probabilities, rel=0.05, abs=1e-4)


def test_a_conversation_reaches_it_as_it_reaches_transformers(backend):
    from transformers import AutoTokenizer

    history = (Message("user", "My name is Ada."), Message("assistant", "Hello!"))
    request = Request("What is my name?", max_tokens=8, choices=("Ada", "Tom"), history=history)
    [reply] = ask(backend, request)
    turns = [{"role": turn.role, "content": turn.content} for turn in request.messages]
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    expected = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    assert (reply.text, reply.input_tokens) == ("Ada", len(expected))


def test_tools_are_refused_where_the_template_has_none(backend):
    with pytest.raises(MetalError, match="no place for tools"):
        ask(backend, Request("Rain?", tools=(Tool("forecast"),)))


def test_a_long_token_is_decoded_whole(backend):
    tokenizer = backend._runner._prompter._tokenizer
    text = "\n" + " " * 40 + "#" * 80 + "-" * 64
    tokens = tokenizer.encode(text)
    assert max(len(tokenizer.decode([token], skip_special_tokens=True)) for token in tokens) > 32
    assert tokenizer.decode(tokens, skip_special_tokens=True) == text


def test_reasoning_gets_room_beyond_the_limit(backend, monkeypatch):
    monkeypatch.setattr(backend._runner._prompter, "reasons", lambda prompt, tokens: True)
    [reply] = ask(backend, replace(CAPITAL, max_tokens=3))
    assert (reply.text, reply.finish) == ("The capital of France is Paris.", "stop")


def test_a_quantised_model_has_no_batch_noise_either(gguf, tools):
    quantise = [tools / "server/bin/llama-quantize", gguf, "q8.gguf", "Q8_0", "1"]
    subprocess.run(quantise, check=True, capture_output=True)
    requests = [replace(request, system="You are a careful critic. " * 5) for request in REVIEWS]
    with loaded("q8.gguf") as quantised:
        together = ask(quantised, *requests)
        alone = ask(quantised, *(replace(request, alone=True) for request in requests))
    assert quantised.deterministic
    assert [reply.probabilities for reply in together] == [reply.probabilities for reply in alone]


def test_reusing_a_prefix_saves_work_and_changes_no_bit(backend):
    system = "You are a careful critic. " * 5
    requests = [replace(request, system=system, choices=("yes", "no")) for request in REVIEWS]
    context = backend._runner.context
    start = context.tokens_read
    alone = ask(backend, *(replace(request, alone=True) for request in requests))
    middle = context.tokens_read
    together = ask(backend, *requests)
    assert context.tokens_read - middle <= middle - start - 32 * len(requests)
    assert [reply.probabilities for reply in together] == [reply.probabilities for reply in alone]
    assert all(reply.latency > 0 for reply in alone)
    assert all(reply.latency is None for reply in together)


def test_a_model_that_cannot_rewind_gets_the_same_scores(backend, monkeypatch):
    request = replace(REVIEWS[0], choices=("unremarkable", "good"))
    expected = ask(backend, request)
    monkeypatch.setattr("llama_cpp.llama_memory_seq_rm", lambda *arguments: False)
    assert ask(backend, request) == expected


def test_threads_may_share_it(backend):
    requests = [replace(request, choices=("yes", "no")) for request in REVIEWS]
    with ThreadPoolExecutor(3) as threads:
        replies = [reply for [reply] in threads.map(lambda request: ask(backend, request), requests)]
    assert replies == ask(backend, *requests)


def test_an_overlong_prompt_is_refused_and_the_rest_go_on(backend):
    error, reply = ask(backend, Request("word " * 200), replace(CAPITAL, max_tokens=1))
    assert (error.reason, error.action) == ("too-long", "skip")
    assert "n_ctx" in error.message
    assert reply.text == "The"


def test_a_reply_that_fills_the_context_is_cut_off(gguf):
    with loaded(gguf, n_ctx=40) as small:
        [reply] = ask(small, CAPITAL)
    assert (reply.finish, reply.input_tokens + reply.output_tokens) == ("length", 40)


def test_decode_generate_answers_in_its_own_words(gguf):
    with loaded(gguf, decode="generate") as generating:
        [reply] = ask(generating, replace(CAPITAL, choices=("Paris", "Rome"), probabilities=True))
    assert reply.text == "The capital of France is Paris."
    assert reply.probabilities[0] > 0.9


def test_sampling_is_seeded_for_each_repeat(gguf):
    requests = [Request("Name a word.", max_tokens=3, repeat=repeat) for repeat in (0, 1, 0)]
    with loaded(gguf, temperature=2, top_k=50, top_p=0.95) as sampling:
        first, second, again = (reply.text for reply in ask(sampling, *requests))
    assert not sampling.deterministic
    assert first == again != second


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_one_clear_error(gguf, capfd):
    with Path(gguf).open("rb") as whole:
        Path("cut.gguf").write_bytes(whole.read(4_000_000))
    with pytest.raises(MetalError, match=r"cannot load cut\.gguf \(.*incomplete"):
        LlamaCppBackend("cut.gguf", ModelOptions()).prepare()
    assert capfd.readouterr().err == ""


def test_a_whole_run(cli, gguf):
    flags = ["--task", "sentiment", "--limit", 2, "--perturb", "typo", "--out", "out"]
    result = cli("run", "--llm", f"llamacpp:{gguf}", *flags)
    assert result.exit_code == 0, result.output
    assert "llama_cpp_python" in json.dumps(json.loads(Path("out/run.json").read_text()))
    assert Path("out/verdicts.csv").read_text(encoding="utf-8").count("skipped") == 0
