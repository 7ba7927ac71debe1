"""Loads a model, and chooses its device, its precision and the engine that runs it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers

from metal.backends.hf.causal import PrefixTreeEngine
from metal.backends.hf.engine import Budget, Engine, Job
from metal.backends.hf.hub import ModelFiles, first_line
from metal.backends.hf.labels import LabelTree
from metal.backends.hf.linear import speed_up_linears
from metal.backends.hf.plain import PlainEngine
from metal.backends.hf.prompts import Prompter
from metal.backends.hf.quiet import quietly
from metal.backends.hf.runner import Limits, Runner
from metal.backends.hf.settings import HfSettings
from metal.backends.hf.t5 import T5Engine
from metal.support.errors import MetalError

_BATCH_TOKENS = {"cuda": 16384, "mps": 2048}
_CPU_BATCH_TOKENS = 1024
_CACHE_BYTES = 2 * 2**30
# Tokenizers that state no limit give a huge number instead.
_NO_LIMIT = 10**9


def load(files: ModelFiles, settings: HfSettings) -> Runner:
    device = choose_device(settings.device)
    try:
        with quietly():
            model, tokenizer = _read(files, choose_dtype(settings.dtype, device))
            model.to(device)
            speed_up_linears(model)
            budget = _budget(device, settings)
            engine = _fastest_engine(model, settings, budget)
            prompter = Prompter(tokenizer, causal=not model.config.is_encoder_decoder)
    except MetalError:
        raise
    except Exception as error:
        raise MetalError(f"Could not load '{files.name}': {first_line(error)}.") from error
    return Runner(engine, prompter, budget, _limits(model.config, tokenizer, settings))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device(
            "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
        )
    try:
        torch.zeros(1, device=name).tolist()
    except Exception as error:
        raise MetalError(f"--param device={name} cannot be used here: {first_line(error)}.") from error
    return torch.device(name)


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    if name == "auto":
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float32
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def _read(files: ModelFiles, dtype: torch.dtype) -> tuple[Any, Any]:
    config = _read_config(files.name, files.fetch(["config.json"]))
    folder = files.fetch_for_transformers()
    kind: Any = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    model, report = kind.from_pretrained(
        folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:
        raise MetalError(
            f"'{files.name}' lacks weights such as {min(report['missing_keys'])}, which would be random."
        )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files, transformers makes up a tokenizer that knows only the special tokens.
    vocabularies = ("tokenizer.json", *tokenizer.vocab_files_names.values())
    if tokenizer.vocab_files_names and not any((folder / name).is_file() for name in vocabularies):
        raise MetalError(f"'{files.name}' has no tokenizer. Save it in the same folder as the model.")
    # A fine-tuned model often keeps its base model's end token, though its turns end with the tokenizer's.
    stated = model.generation_config.eos_token_id
    ends = [*(stated if isinstance(stated, list) else [stated]), tokenizer.eos_token_id]
    model.generation_config.eos_token_id = sorted(set(ends) - {None}) or None
    return model, tokenizer


def _read_config(name: str, folder: Path) -> Any:
    """Refuses a model that writes no text, before its weights are downloaded."""
    if not (folder / "config.json").is_file():
        raise MetalError(f"'{name}' has no config.json, so it is not a transformers model.")
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    for architecture in config.architectures or ():
        # A bare name such as T5Model may still come with a head; missing weights tell later.
        known = getattr(transformers, architecture, None) if "For" in architecture else None
        if known is not None and not known.can_generate():
            raise MetalError(
                f"'{name}' is a {architecture}, which does not write text. "
                "To test it, call it from a function and use --llm python:MODULE:FUNCTION."
            )
    return config


def _budget(device: torch.device, settings: HfSettings) -> Budget:
    tokens = settings.batch_tokens or _BATCH_TOKENS.get(device.type, _CPU_BATCH_TOKENS)
    return Budget(tokens, torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else _CACHE_BYTES)


def _limits(config: Any, tokenizer: Any, settings: HfSettings) -> Limits:
    positions = getattr(config.get_text_config(), "max_position_embeddings", None)
    stated = (
        tokenizer.model_max_length if positions is None and tokenizer.model_max_length < _NO_LIMIT else None
    )
    return Limits(settings.max_input_tokens or stated, positions)


def _fastest_engine(model: Any, settings: HfSettings, budget: Budget) -> Engine:
    plain = PlainEngine(model, settings)
    if settings.engine == "auto":
        for kind in (T5Engine, PrefixTreeEngine):
            if kind.suits(model) and _agrees(fast := kind(model, settings), plain, budget):
                return fast
    return plain


def _agrees(fast: Engine, plain: Engine, budget: Budget) -> bool:
    """Tries a fast engine beside transformers itself, in case an architecture breaks its assumptions."""
    labels = LabelTree({(21, 22): 0, (23,): 1, (24,): 2})
    jobs = [Job(0, (11, 12, 13, 14), 2), Job(1, (11, 12, 15, 16, 17), 2)]
    budget = replace(budget, tokens=32)

    def scores(engine: Engine) -> torch.Tensor:
        results = sorted(engine.score(jobs, labels, budget), key=lambda result: result.job.index)
        return torch.tensor([result.probabilities for result in results], dtype=torch.float64).log()

    expected = scores(plain)
    try:
        found = scores(fast)
    except Exception:
        return False
    return torch.allclose(found, expected, rtol=0, atol=1e-3 if plain.model.dtype == torch.float32 else 0.5)
