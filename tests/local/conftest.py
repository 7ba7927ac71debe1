"""Tiny models with random weights, which make every architecture cheap to compare with transformers."""

from functools import cache

import pytest

from metal import ModelOptions
from metal.backends.hf import TransformersBackend

WORDS = (
    "the soup was cold and nobody came a fine film with long dull scenes good bad very not Good Bad "
    "Very Not Answer: user assistant system"
)
CHAT = "{% for m in messages %}<s> {{ m.role }} {{ m.content }} </s> {% endfor %}<s> assistant "
DECODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 128,
    "initializer_range": 0.3,
}
T5 = {"d_model": 32, "d_ff": 48, "d_kv": 6, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
BART = {
    "d_model": 32,
    "init_std": 0.3,
    "max_position_embeddings": 128,
    "decoder_start_token_id": 1,
    **{f"{side}_layers": 1 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 2 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 48 for side in ("encoder", "decoder")},
}
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "original_max_position_embeddings": 16,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}
LLAMA4 = {
    "floor_scale": 12,
    "attn_scale": 2.0,
    "no_rope_layers": [1, 0],
    "num_local_experts": 2,
    "intermediate_size_mlp": 48,
}
GEMMA4 = {
    "layer_types": ["sliding_attention", "full_attention"],
    "global_head_dim": 16,
    "vocab_size_per_layer_input": 64,
    "hidden_size_per_layer_input": 4,
    "tie_word_embeddings": False,
}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
# Each with its model type, its configuration and its generation settings.
ARCHITECTURES = {
    "llama": ("llama", DECODER, {}),
    "penalised": ("llama", DECODER, {"repetition_penalty": 1.3}),
    "windowed": ("mistral", {**DECODER, "sliding_window": 16}, {}),
    "capped": ("gemma2", {**DECODER, "attn_logit_softcapping": 1.0}, {}),
    "gpt2": (
        "gpt2",
        {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 64, "initializer_range": 0.3},
        {},
    ),
    "longrope": (
        "phi3",
        {**DECODER, "original_max_position_embeddings": 16, "rope_parameters": LONGROPE},
        {},
    ),
    "llama4": ("llama4_text", {**DECODER, **LLAMA4}, {}),
    "gemma4": ("gemma4_text", {**DECODER, **GEMMA4}, {}),
    "mistral3": ("mistral3", {}, {}),
    "doge": ("doge", {**DECODER, "keep_window_size": 16}, {}),
    "mpt": ("mpt", {"d_model": 32, "n_heads": 4, "n_layers": 1, "max_seq_len": 48}, {}),
    "recurrent": ("mamba", {"hidden_size": 16, "num_hidden_layers": 1, "initializer_range": 0.3}, {}),
    "t5": ("t5", T5, {}),
    "gated-t5": ("t5", {**T5, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}, {}),
    "bart": ("bart", BART, {"forced_bos_token_id": 2, "forced_eos_token_id": None}),
}


def word_tokenizer(*, closes):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    vocabulary = {word: index for index, word in enumerate(["<pad>", "</s>", "<s>", "<unk>", *WORDS.split()])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if closes:
        tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>", "unk_token": "<unk>"}
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=64, **special)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a saved model, by its name in ARCHITECTURES."""
    import torch
    import transformers

    @cache
    def build(name, chat=None):
        model_type, sizes, generation = ARCHITECTURES[name]
        seq2seq = model_type in ("t5", "bart")
        tokenizer = word_tokenizer(closes=seq2seq)
        tokenizer.chat_template = chat or (CHAT if name == "llama" else None)
        tokens = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
        kind = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
        if model_type == "mistral3":
            kind = transformers.AutoModelForImageTextToText
            text, vision = {"model_type": "mistral", **DECODER, **tokens}, {"model_type": "pixtral", **VISION}
            config = transformers.Mistral3Config(
                text_config=text, vision_config=vision, tie_word_embeddings=False
            )
        else:
            config = transformers.AutoConfig.for_model(model_type, **tokens, **sizes)
        torch.manual_seed(0)
        model = kind.from_config(config)
        if model_type == "t5":  # Else a random T5 only ever repeats its first token.
            model.shared.weight.data *= 0.15
        if model_type == "gpt2":  # It writes only words, however a release draws the weights.
            model.transformer.wte.weight.data[:4] = 0
        model.generation_config.update(**generation)
        folder = tmp_path_factory.mktemp(name)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    # On models this small, threads only wait for each other.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield build
    torch.set_num_threads(threads)


@pytest.fixture
def backend(tiny):
    """Gives a back end for a tiny model, with the given parameters."""
    return lambda name, **params: TransformersBackend(str(tiny(name)), ModelOptions(params=params))


@pytest.fixture
def ask():
    """Gives the outcomes of some requests in their order, having checked that each came exactly once."""

    def outcomes(backend, requests):
        pairs = sorted(backend.ask_batch(requests), key=lambda pair: pair[0])
        assert [index for index, _ in pairs] == list(range(len(requests)))
        return [outcome for _, outcome in pairs]

    return outcomes
