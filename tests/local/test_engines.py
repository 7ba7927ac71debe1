"""Every engine against transformers' own answer to one prompt at a time."""

import random

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from metal import ModelOptions, Request
from metal.backends.hf import TransformersBackend
from metal.backends.hf.engines.causal import PrefixTreeEngine
from metal.backends.hf.engines.decoding import Chooser
from metal.backends.hf.engines.prefix_tree import passes

ENGINES = {
    "llama": "prefix-tree",
    "penalised": "prefix-tree",
    "windowed": "prefix-tree",
    "gpt2": "prefix-tree",
    "capped": "plain",
    "recurrent": "plain",
    "longrope": "prefix-tree",
    "llama4": "prefix-tree",
    "gemma4": "prefix-tree",
    "mistral3": "prefix-tree",
    "t5": "t5",
    "gated-t5": "t5",
    "bart": "plain",
}
CASES = [(name, "auto") for name in ENGINES] + [
    (name, "plain") for name in ("llama", "penalised", "longrope", "llama4", "t5")
]
BATCHED_BY_LIMIT = ("longrope", "llama4", "doge")
CHOICES = ("good", "very good", "very bad", "not very good", "very")


def prompts():
    """Texts of many lengths, with shared prefixes, a repeat and one that is a prefix of another."""
    rng = random.Random(0)
    words = ["the", "soup", "was", "cold", "and", "nobody", "came", "fine", "film"]
    texts = [rng.choices(words, k=length) for length in (1, 3, 7, 7, 30)]
    texts += [[*texts[4][:20], "dull", "scenes"], texts[2], texts[2][:4]]
    return [" ".join(text) for text in texts]


class Reference:
    def __init__(self, folder):
        config = transformers.AutoConfig.from_pretrained(folder)
        self.seq2seq = config.is_encoder_decoder
        kind = getattr(transformers, config.architectures[0])
        self.model = kind.from_pretrained(folder, dtype=torch.float32)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def encode(self, prompt):
        if self.tokenizer.chat_template:
            messages = [{"role": "user", "content": prompt}]
            return self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        return self.tokenizer(prompt)["input_ids"]

    @torch.inference_mode()
    def begins(self, prompt, word):
        """The probability that the reply begins with the word, in any of its cases."""
        total, prompt = 0.0, self.encode(prompt)
        for form in {word, word.capitalize(), word.title()}:
            tokens = self.tokenizer.encode(form, add_special_tokens=False)
            if self.seq2seq:
                generation = self.model.generation_config
                opening = [generation.decoder_start_token_id, *filter(None, [generation.forced_bos_token_id])]
                logits = self.model(
                    torch.tensor([prompt]), decoder_input_ids=torch.tensor([opening + tokens])
                ).logits
            else:
                logits = self.model(torch.tensor([prompt + tokens])).logits
            steps = logits[0, -len(tokens) - 1 : -1].double().softmax(-1)
            total += float(steps[range(len(tokens)), tokens].prod())
        return total

    def generate(self, prompt, limit):
        prompt = torch.tensor([self.encode(prompt)])
        output = self.model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=limit)
        return output[0, 1 if self.seq2seq else prompt.shape[1] :].tolist()


@pytest.mark.parametrize(("name", "engine"), CASES)
def test_label_probabilities_are_the_models_own(name, engine, tiny, backend, ask):
    reference, model = (
        Reference(tiny(name)),
        backend(name, engine=engine, batch_tokens=24 if engine == "auto" else None),
    )
    replies = ask(model, [Request(prompt, choices=CHOICES) for prompt in prompts()])
    assert model.details()["engine"] == (ENGINES[name] if engine == "auto" else "plain")
    for prompt, reply in zip(prompts(), replies, strict=True):
        chances = [reference.begins(prompt, word) for word in CHOICES]
        chances[4] -= chances[1] + chances[2]
        assert reply.probabilities == pytest.approx([chance / sum(chances) for chance in chances], rel=2e-3)
        assert reply.text == CHOICES[chances.index(max(chances))]


@pytest.mark.parametrize(("name", "engine"), CASES)
def test_generated_text_is_the_models_own(name, engine, tiny, backend, ask):
    reference, model = Reference(tiny(name)), backend(name, engine=engine, batch_tokens=40)
    requests = [Request(prompt, max_tokens=2 + 3 * index % 7) for index, prompt in enumerate(prompts())]
    replies = ask(model, requests)
    for request, reply in zip(requests, replies, strict=True):
        tokens = reference.generate(request.prompt, request.max_tokens)
        assert reply.text == reference.tokenizer.decode(tokens, skip_special_tokens=True)
        assert (reply.output_tokens, reply.finish) == (len(tokens), "stop" if tokens[-1] == 1 else "length")
    assert max(reply.batch_size for reply in replies) > 1 or name in BATCHED_BY_LIMIT
    assert len({reply.text for reply in replies}) > 2


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_finished_sequences_leave_the_batch(name, backend, ask):
    model, rows = backend(name), []
    model.prepare()
    model._runner.engine.model.lm_head.register_forward_hook(
        lambda _, __, out: rows.append(out[..., 0].numel())
    )
    replies = ask(model, [Request(prompt, max_tokens=1 + index) for index, prompt in enumerate(prompts())])
    assert sum(rows) == sum(reply.output_tokens for reply in replies)
    assert rows[0] == len(replies) > rows[-1]


@pytest.mark.parametrize(("name", "engine"), [(name, "plain") for name in BATCHED_BY_LIMIT])
def test_a_long_prompt_does_not_change_a_short_one_beside_it(name, engine, backend, ask):
    if name == "doge" and Version(transformers.__version__) < Version("5.27"):
        pytest.skip("transformers' own Doge saw later tokens unless its batch was padded")
    model = backend(name, engine=engine)
    requests = [Request(prompt, max_tokens=8) for prompt in prompts()]
    together = ask(model, requests)
    assert [reply.text for reply in together] == [ask(model, [request])[0].text for request in requests]
    assert max(reply.batch_size for reply in together) > 1
    requests = [Request(prompt, choices=CHOICES) for prompt in prompts()]
    for request, reply in zip(requests, ask(model, requests), strict=True):
        assert reply.probabilities == pytest.approx(ask(model, [request])[0].probabilities, rel=2e-3)


@pytest.mark.parametrize(("name", "params"), [("gpt2", {}), ("penalised", {}), ("t5", {"temperature": 1})])
def test_looking_at_the_tokens_seldom_as_on_a_gpu_changes_no_reply(name, params, backend, ask, monkeypatch):
    model, looks, settle = backend(name, **params), [], Chooser.settle
    monkeypatch.setattr(Chooser, "settle", lambda self: (looks.append(1), settle(self)))
    requests = [Request(prompt, max_tokens=(19, 40)[index % 2]) for index, prompt in enumerate(prompts())]
    expected = ask(model, requests)
    every_step = len(looks)
    model._runner.engine.steps_unseen = 8
    assert ask(model, requests) == expected
    assert len(looks) - every_step < every_step / 3


def test_tree_attention_is_one_call_a_layer(backend, ask, monkeypatch):
    model, calls = backend("llama"), []
    model.prepare()
    attention = torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(
        "metal.backends.hf.engines.causal.scaled_dot_product_attention",
        lambda *tensors, **options: (calls.append(len(tensors[0])), attention(*tensors, **options))[1],
    )
    ask(model, [Request(prompt, choices=CHOICES) for prompt in prompts()])
    assert len(calls) == 2
    assert calls[0] > 1


def test_a_shared_prefix_is_read_once_but_never_for_a_timed_request(backend, ask):
    model, read = backend("gpt2"), []
    model.prepare()
    embedding = model._runner.engine.model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel()))
    texts = [f"{'the soup ' * 10}{word}" for word in ("was", "came", "cold")]
    ask(model, [Request(text, choices=("good", "bad")) for text in texts])
    ask(model, [Request(text, choices=("good", "bad"), alone=True) for text in texts])
    assert read == [20 + 3, 21, 21, 21]


def test_a_fast_engine_that_disagrees_with_transformers_is_not_used(backend, monkeypatch):
    forward = PrefixTreeEngine._forward
    monkeypatch.setattr(
        PrefixTreeEngine,
        "_forward",
        lambda self, tokens, positions, *rest: forward(self, tokens, positions * 0, *rest),
    )
    model = backend("llama")
    model.prepare()
    assert model.details()["engine"] == "plain"


@pytest.mark.parametrize("name", ["llama", "gated-t5"])
def test_bfloat16_runs_only_when_asked_and_stays_close(name, backend, ask):
    requests = [Request(prompt, choices=CHOICES) for prompt in prompts()]
    full, half = backend(name, device="cpu"), backend(name, device="cpu", dtype="bfloat16")
    for exact, rounded in zip(ask(full, requests), ask(half, requests), strict=True):
        assert rounded.probabilities == pytest.approx(exact.probabilities, abs=0.1)
    assert all(
        reply.output_tokens for reply in ask(half, [Request(text, max_tokens=3) for text in prompts()])
    )
    assert (full.details()["dtype"], half.details()["dtype"]) == ("float32", "bfloat16")
    assert half.details()["engine"] == ENGINES[name]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), max_size=8), st.integers(1, 9)
)
def test_each_sequence_is_the_path_to_its_last_node(sequences, size):
    found, nodes = [], []
    for current in passes(sequences, size):
        assert 0 < len(current.tokens) <= size
        nodes = [nodes[node] for node in current.carried] + list(
            zip(current.positions, current.tokens, strict=True)
        )
        for final in current.finals:
            found.append([nodes[node] for node in range(final + 1) if current.ends[node] > final])
    assert found == [list(enumerate(sequence)) for sequence in sequences]


@pytest.mark.model
@pytest.mark.parametrize("name", ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_real_models_answer_as_transformers_does(name, ask):
    model = TransformersBackend(name, ModelOptions(params={"device": "cpu"}))
    texts = [f"Is this review positive or negative? {text}" for text in ("Meh.", "A lovely, warm film. " * 8)]
    choices = ("positive", "negative")
    replies = ask(
        model,
        [*(Request(text, choices=choices) for text in texts), *(Request(t, max_tokens=4) for t in texts)],
    )
    assert model.details()["engine"] != "plain"
    reference = Reference(model._files.fetch_for_transformers())
    chances = [reference.begins(texts[0], word) for word in choices]
    assert replies[0].probabilities == pytest.approx([chance / sum(chances) for chance in chances], abs=1e-4)
    assert replies[1].text == "positive"
    assert replies[2].text == reference.tokenizer.decode(
        reference.generate(texts[0], 4), skip_special_tokens=True
    )
