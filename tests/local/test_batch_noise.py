"""In half precision a batch changes replies, and a run must measure that."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from metal import Request
from tests.local.test_engines import CHOICES, prompts


@pytest.mark.parametrize(
    ("params", "gpu", "deterministic"),
    [
        ({}, False, True),
        ({}, True, False),
        ({"device": "cpu"}, True, True),
        ({"dtype": "float32"}, True, True),
        ({"device": "cuda:1"}, False, False),
        ({"dtype": "bfloat16"}, False, False),
        ({"dtype": "float16", "device": "mps"}, False, False),
    ],
)
def test_only_full_precision_is_called_deterministic(params, gpu, deterministic, backend, monkeypatch):
    monkeypatch.setattr("metal.backends.hf._has_nvidia_gpu", lambda: gpu)
    monkeypatch.setattr("shutil.which", lambda _: None)
    monkeypatch.setattr("metal.backends.hf._AMD_DRIVER", Path("kfd"))
    assert backend("t5", **params).deterministic is deterministic


def test_an_amd_card_is_expected_to_be_noisy_too(backend, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("metal.backends.hf._AMD_DRIVER", Path("kfd"))
    Path("kfd").touch()
    assert not backend("t5").deterministic


def shapes_read(model):
    model.prepare()
    shapes = []
    embedding = model._runner.engine.model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, inputs, __: shapes.append(tuple(inputs[0].shape)))
    return shapes


@pytest.mark.parametrize("engine", ["auto", "plain"])
@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("choices", [CHOICES, ()])
def test_even_a_lone_repeat_is_computed_in_a_shape_of_its_own(choices, alone, engine, backend, ask):
    model = backend("llama", dtype="bfloat16", engine=engine)
    shapes, by_repeat = shapes_read(model), []
    for repeat in range(4):
        [reply] = ask(model, [Request("the soup was cold", None, 3, choices, repeat=repeat, alone=alone)])
        by_repeat.append(tuple(shapes))
        shapes.clear()
        assert (reply.latency is not None) == alone
    assert len(set(by_repeat)) == 4


def test_a_repeat_shares_no_work_with_its_original_and_stays_close(backend, ask):
    model = backend("llama", dtype="bfloat16")
    originals = [Request(prompt, choices=CHOICES) for prompt in prompts()]
    shapes = shapes_read(model)
    ask(model, originals)
    once = shapes.copy()
    shapes.clear()
    replies = ask(model, [*originals, *(replace(request, repeat=1) for request in originals)])
    assert shapes[: len(once)] == once
    assert sum(columns for _, columns in shapes) > 2 * once[0][1]
    for original, repeat in zip(replies, replies[len(originals) :], strict=False):
        assert repeat.probabilities == pytest.approx(original.probabilities, abs=0.1)


def test_a_repeat_at_the_models_limit_still_fits(backend, ask):
    [reply] = ask(backend("gpt2", dtype="bfloat16"), [Request("soup " * 62, max_tokens=2, repeat=1)])
    assert reply.input_tokens == 62


def test_near_ties_are_not_asked_again_in_half_precision(backend, ask):
    model = backend("gpt2", dtype="bfloat16")
    shapes = shapes_read(model)
    model._runner.engine.model.lm_head.register_forward_hook(lambda _, __, logits: logits * 1e-6)
    ask(model, [Request(prompt, choices=("good", "bad")) for prompt in prompts()])
    assert len(shapes) == 1


@pytest.mark.parametrize(("dtype", "noisy"), [("bfloat16", True), ("float32", False)])
def test_a_run_measures_the_noise_where_there_is_some(dtype, noisy, tiny, cli):
    Path("t.toml").write_text('prompt = "{text}"\nlabels = ["good", "bad"]\n')
    Path("d.csv").write_text("text\nthe soup was cold and nobody came\na fine film with long scenes\n")
    flags = ["--task", "t.toml", "--data", "d.csv", "--perturb", "typo", "--out", "out"]
    result = cli("run", "--llm", f"hf:{tiny('llama')}", "--param", f"dtype={dtype}", *flags)
    assert result.exit_code == 0, result.output
    assert json.loads(Path("out/run.json").read_text())["model"]["deterministic"] is not noisy
    first = json.loads(Path("out/replies.jsonl").read_text(encoding="utf-8").splitlines()[-1])
    assert bool(first["repeats"]) is noisy


def test_a_timed_request_does_not_take_a_batched_reply_from_the_cache(tiny, cli):
    Path("t.toml").write_text('prompt = "{text}"\nlabels = ["good", "bad"]\n')
    Path("d.csv").write_text("text\nthe soup was cold and nobody came\na fine film with long scenes\n")
    flags = [
        "--llm",
        f"hf:{tiny('llama')}",
        "--param",
        "dtype=bfloat16",
        "--task",
        "t.toml",
        "--data",
        "d.csv",
    ]
    cached = []
    for qa in ("robustness", "efficiency", "efficiency"):
        out = Path(f"out{len(cached)}")
        result = cli("run", *flags, "--perturb", "typo", "--no-controls", "--qa", qa, "--out", out)
        assert result.exit_code == 0, result.output
        cached.append(json.loads((out / "run.json").read_text())["counts"]["cached"])
    assert cached[0] == cached[1] == 0 < cached[2]
