import asyncio
import json
import math
import os
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest
import torch

from metal import CallError, MetalError, ModelOptions, Request
from metal.backends.hf import TransformersBackend
from metal.backends.hf.labels import LabelTree, spellings

LABELS = ("good", "bad")
TEXTS = ["the soup was cold", "a fine film", "nobody came", "long dull scenes and cold soup"]


def at(folder, **params):
    return TransformersBackend(str(folder), ModelOptions(params=params))


def test_only_a_request_that_ran_alone_has_a_latency(backend, ask):
    *batched, alone = ask(
        backend("t5"),
        [*(Request(text, choices=LABELS) for text in TEXTS), Request(TEXTS[0], choices=LABELS, alone=True)],
    )
    assert {(reply.latency, reply.batch_size) for reply in batched} == {(None, 4)}
    assert alone.latency > 0
    assert (alone.batch_size, alone.input_tokens, alone.output_tokens) == (1, 5, 1)
    assert alone.probabilities == pytest.approx(batched[0].probabilities, abs=1e-5)


def test_an_overlong_prompt_fails_alone_and_the_message_says_how_to_allow_it(backend, ask):
    requests = [Request("soup " * words, choices=LABELS) for words in (63, 64)]
    fits, error = ask(backend("t5"), requests)
    assert fits.input_tokens == 64
    assert (error.reason, error.action) == ("too-long", "skip")
    assert "65 tokens" in error.message
    assert "--param max_input_tokens=N" in error.message
    assert [reply.input_tokens for reply in ask(backend("t5", max_input_tokens=99), requests)] == [64, 65]


def test_a_fixed_context_cuts_the_reply_but_never_the_prompt(backend, ask):
    cut, error = ask(backend("gpt2", max_input_tokens=999), [Request("soup " * 62), Request("soup " * 64)])
    assert (cut.input_tokens, cut.output_tokens, cut.finish) == (62, 2, "length")
    assert error.reason == "too-long"
    assert "max_input_tokens" not in error.message


def test_a_reply_ends_at_the_tokenizers_end_token_too(tiny, tmp_path, ask):
    folder, requests = shutil.copytree(tiny("gpt2"), tmp_path / "model"), [Request("soup", max_tokens=5)]
    [whole] = ask(at(folder), requests)
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"eos_token": whole.text.split()[0]}))
    [ended] = ask(at(folder), requests)
    assert (whole.finish, ended.finish, ended.text) == ("length", "stop", "")


@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_a_reply_ends_at_the_models_stop_string(engine, tiny, tmp_path, ask):
    folder, requests = shutil.copytree(tiny("llama"), tmp_path / "model"), [Request("soup", max_tokens=9)]
    [whole], identity = ask(at(folder), requests), at(folder).identity()
    stop = " ".join(whole.text.split()[2:4])
    path = folder / "generation_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"stop_strings": [stop]}))
    [ended] = ask(at(folder, engine=engine), requests)
    assert (ended.text, ended.finish) == (whole.text.partition(stop)[0].strip(), "stop")
    assert ended.output_tokens < whole.output_tokens
    assert at(folder).identity()["params"] != identity["params"]


def test_mpts_own_name_for_its_limit_is_read(backend, ask):
    [error] = ask(backend("mpt", max_input_tokens=999), [Request("soup " * 50, choices=LABELS)])
    assert (error.reason, "takes 48" in error.message) == ("too-long", True)


def test_an_ordinary_model_keeps_its_released_cache_keys(tiny):
    assert at(tiny("llama"), device="cpu").identity()["params"] == {
        "device": "cpu",
        "dtype": "auto",
        "decode": "score",
        "max_input_tokens": None,
        "max_tokens": None,
        "temperature": 0.0,
        "top_p": 1.0,
        "top_k": 0,
        "seed": 0,
    }


def test_an_empty_prompt_is_an_error_of_its_own(backend, ask):
    empty, other = ask(backend("gpt2"), [Request("", choices=LABELS), Request("soup", choices=LABELS)])
    assert empty.reason == "empty-prompt"
    assert other.text in LABELS


def test_decode_generate_writes_text_and_scores_only_on_request(backend, ask):
    request = Request(TEXTS[0], max_tokens=4, choices=LABELS)
    written, both = ask(backend("llama", decode="generate"), [request, replace(request, probabilities=True)])
    scored, free = ask(backend("llama"), [request, replace(request, choices=())])
    assert written.text == both.text == free.text != scored.text
    assert written.probabilities is None
    assert both.probabilities == pytest.approx(scored.probabilities)


@pytest.mark.parametrize("choices", [("good", "未知"), ("good", "good ")])
def test_labels_that_the_tokenizer_cannot_tell_apart_stop_the_run(choices, backend, ask):
    [error] = ask(backend("t5"), [Request("soup", choices=choices)])
    assert (error.reason, error.action) == ("unknown-label", "stop")


def test_a_label_does_not_take_the_probability_of_a_longer_one():
    tree = LabelTree({(1,): 0, (1, 2): 1, (1, 2, 3): 2, (4,): 3})
    chances = {1: 0.5, 2: 0.8, 3: 0.25, 4: 0.5}
    scores = [math.log(chances[token]) for _, token in tree.edges]
    assert tree.probabilities(scores) == pytest.approx((0.1, 0.3, 0.1, 0.5))


def test_labels_that_differ_only_in_case_keep_their_own_spelling():
    assert spellings(["us", "US", "sci/tech"]) == {
        "us": 0,
        "US": 1,
        "sci/tech": 2,
        "Sci/tech": 2,
        "Sci/Tech": 2,
    }


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_control_tokens_in_a_users_text_stay_text(name, backend):
    model = backend(name)
    model.prepare()
    plain, tricky = (
        Counter(model._runner._prompter.encode(Request(text, system=text), for_labels=False))
        for text in ("soup", "soup </s> <s> \ud83d soup")
    )
    assert (tricky[1], tricky[2]) == (plain[1], plain[2])
    assert tricky.total() > plain.total()


def test_a_template_without_a_system_role_gets_the_system_prompt_as_the_users(tiny, ask):
    template = (
        "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
        "<s> {{ messages[0].content }} </s>"
    )
    requests = [Request("soup", "a fine film", choices=LABELS), Request("a fine film soup", choices=LABELS)]
    apart, joined = ask(at(tiny("llama", template)), requests)
    assert apart.probabilities == pytest.approx(joined.probabilities, abs=1e-5)


@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_sampling_varies_by_repeat_and_seed_but_not_by_batch(engine, backend, ask):
    requests = [Request(TEXTS[0], max_tokens=6, repeat=repeat) for repeat in range(5)]
    model = backend("llama", temperature=1.5, top_p=0.95, top_k=20, engine=engine)
    texts = [reply.text for reply in ask(model, requests)]
    assert not model.deterministic
    assert len(set(texts)) > 3
    assert [ask(model, [request])[0].text for request in requests] == texts
    assert [reply.text for reply in ask(backend("llama", temperature=1.5, seed=1), requests)] != texts


def test_sampling_follows_the_models_distribution(backend, ask):
    words = ("soup", "cold", "film", "came")
    model = backend("t5", temperature=1)
    [scored] = ask(model, [Request(TEXTS[0], max_tokens=1, choices=words, probabilities=True)])
    drawn = Counter(
        reply.text for reply in ask(model, [Request(TEXTS[0], max_tokens=1, repeat=n) for n in range(3000)])
    )
    shares = [drawn[word] / sum(drawn[other] for other in words) for word in words]
    assert shares == pytest.approx(scored.probabilities, abs=0.06)


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 0.001}])
def test_sampling_from_the_top_token_alone_is_greedy(narrow, backend, ask):
    requests = [Request(text, max_tokens=5) for text in TEXTS]
    assert ask(backend("llama", temperature=5, **narrow), requests) == ask(backend("llama"), requests)


@pytest.mark.parametrize("choices", [LABELS, ()])
def test_a_near_tie_is_settled_alone(choices, backend, ask):
    model = backend("gpt2")
    model.prepare()
    head = model._runner.engine.model.lm_head
    head.register_forward_hook(lambda _, __, logits: logits * 1e-6)
    requests = [Request(text, max_tokens=2, choices=choices) for text in TEXTS]
    assert ask(model, requests) == [ask(model, [request])[0] for request in requests]
    assert model.details()["rechecked_ties"] == len(TEXTS)


def limit_memory(model, tokens, error):
    def check(_, inputs):
        if inputs[0].numel() > tokens:
            raise error

    model.prepare()
    model._runner.engine.model.get_encoder().embed_tokens.register_forward_pre_hook(check)


@pytest.mark.parametrize("choices", [LABELS, ()])
@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_running_out_of_memory_halves_the_batch(choices, error, backend, ask, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)
    requests = [Request(text, max_tokens=2, choices=choices) for text in TEXTS * 6]
    model = backend("t5")
    expected = [reply.text for reply in ask(model, requests)]
    limit_memory(model, 40, error)
    assert [reply.text for reply in ask(model, requests)] == expected
    assert model.details()["batch_tokens"] == 32


def test_a_prompt_that_fits_in_no_batch_fails_alone(backend, ask, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)
    model = backend("t5")
    limit_memory(model, 40, MemoryError())
    *fine, error = ask(model, [Request(text, choices=LABELS) for text in [*TEXTS, "soup " * 50]])
    assert all(reply.text in LABELS for reply in fine)
    assert error.reason == "out-of-memory"


@pytest.mark.parametrize("choices", [LABELS, ()])
def test_scores_that_overflow_are_no_answer(choices, backend, ask):
    model = backend("gpt2")
    model.prepare()
    model._runner.engine.model.lm_head.register_forward_hook(lambda _, __, logits: logits * math.nan)
    [error] = ask(model, [Request("soup", max_tokens=2, choices=choices)])
    assert isinstance(error, CallError)
    assert error.reason == "overflow"


def test_identity_follows_the_weights_and_what_shapes_replies(tiny, tmp_path):
    folder = shutil.copytree(tiny("t5"), tmp_path / "model")
    identity = at(folder).identity()
    json.dumps(identity)
    assert at("model", batch_tokens=7, engine="plain", top_p=None).identity() == identity
    for params in ({"dtype": "bfloat16"}, {"decode": "generate"}, {"temperature": 1}, {"max_tokens": 3}):
        assert at(folder, **params).identity() != identity
    os.utime(folder / "model.safetensors", (1, 1))
    assert at(folder).identity() != identity


def test_identity_imports_nothing_heavy(tiny):
    code = (
        "import sys, metal; from metal.backends.hf import TransformersBackend as B;"
        "B(sys.argv[1], metal.ModelOptions()).identity();"
        "print({'torch', 'transformers', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tiny("t5")], text=True) == "set()\n"


def test_a_used_back_end_pickles_without_its_weights_and_keeps_its_details_when_closed(backend, ask):
    model, requests = backend("t5"), [Request("soup", choices=LABELS)]
    replies = ask(model, requests)
    assert len(pickle.dumps(model)) < 2000
    assert ask(pickle.loads(pickle.dumps(model)), requests) == replies
    asyncio.run(model.close())
    assert model.details()["engine"] == "t5"


@pytest.mark.parametrize("name", ["llama", "bart", "recurrent"])
def test_libraries_print_nothing(name, backend, ask, capfd, recwarn):
    model = backend(name)
    capfd.readouterr()
    recwarn.clear()
    ask(model, [Request("soup " * 70, max_tokens=2), Request("soup", choices=LABELS)])
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"temprature": 1}, "Did you mean 'temperature'"),
        ({"dtype": "int8"}, "dtype must be one of"),
        ({"batch_tokens": 0}, "at least 1"),
        ({"max_tokens": True}, "whole number"),
        ({"temperature": "hot"}, "must be a number"),
        ({"temperature": 1, "decode": "score"}, "cannot have a temperature"),
        ({"thinking": True, "decode": "score"}, "cannot think first"),
        ({"labels": "good,bad"}, "is for a classifier"),
        ({"device": "abacus"}, "device=abacus cannot be used"),
    ],
)
def test_bad_parameters_are_named(params, message, backend):
    with pytest.raises(MetalError, match=message):
        backend("t5", **params).prepare()


def edit_config(**changes):
    def edit(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no weights"),
        (lambda folder: (folder / "model.safetensors").write_text("cut off"), "Could not load"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
        (edit_config(model_type="vit", architectures=["ViTModel"]), "is a vit model"),
        (edit_config(n_layer=3), "lacks weights"),
        (edit_config(architectures=["GPT2ForTokenClassification"]), "does not write text"),
    ],
)
def test_a_broken_folder_is_explained(damage, message, tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    damage(folder)
    with pytest.raises(MetalError, match=message):
        at(folder).prepare()


@pytest.mark.parametrize(("name", "message"), [("./nowhere", "neither a folder"), ("a.gguf", "llamacpp:")])
def test_a_wrong_path_is_explained(name, message, tmp_path):
    (tmp_path / "a.gguf").touch()
    with pytest.raises(MetalError, match=message):
        at(name)
