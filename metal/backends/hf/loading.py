"""Loads a model, and chooses its device, its precision and the engine that runs it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
import transformers

from metal.backends.hf.classifier import Classifier
from metal.backends.hf.engines.causal import PrefixTreeEngine
from metal.backends.hf.engines.engine import BatchLimits, Ending, Engine, Prompted
from metal.backends.hf.engines.linear import speed_up_linears
from metal.backends.hf.engines.plain import PlainEngine
from metal.backends.hf.engines.t5 import T5Engine
from metal.backends.hf.hub import ModelFiles, first_line
from metal.backends.hf.labels import LabelTree
from metal.backends.hf.prompts import Prompter
from metal.backends.hf.quiet import quietly
from metal.backends.hf.runner import Limits, Runner
from metal.backends.hf.settings import HfSettings
from metal.backends.hf.template import with_fixed_date
from metal.support.errors import MetalError

_BATCH_TOKENS = {"cuda": 16384, "mps": 2048}
_CPU_BATCH_TOKENS = 1024
_CACHE_BYTES = 2 * 2**30
# Tokenizers that state no limit give a huge number instead.
_NO_LIMIT = 10**9
_USE_A_FUNCTION = "To test it, call it from a function and use --llm python:MODULE:FUNCTION."


def load(files: ModelFiles, settings: HfSettings) -> Runner | Classifier:
    device = choose_device(settings.device)
    try:
        with quietly():
            model, tokenizer = _read(files, choose_dtype(settings.dtype, device))
            model.to(device)
            speed_up_linears(model)
            return _runner(model, tokenizer, settings, files.is_classifier())
    except MetalError:
        raise
    except Exception as error:
        raise MetalError(f"Could not load '{files.name}': {first_line(error)}.") from error


def _runner(model: Any, tokenizer: Any, settings: HfSettings, classifies: bool) -> Runner | Classifier:
    budget, limits = _budget(model.device, settings), _limits(model.config, tokenizer, settings, classifies)
    if classifies:
        return Classifier(model, tokenizer, settings, budget, limits)
    if settings.labels:
        raise MetalError("--param labels is for a classifier. This model is asked for the task's own labels.")
    prompter = Prompter(tokenizer, causal=not model.config.is_encoder_decoder, thinking=settings.thinking)
    engine = _fastest_engine(model, settings, _ending(model, tokenizer, prompter), budget)
    return Runner(engine, prompter, budget, limits)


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
    kind = _model_class(files)
    folder = files.fetch_for_transformers()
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
    if isinstance(templates := tokenizer.chat_template or files.processor_template(), dict):
        tokenizer.chat_template = {name: with_fixed_date(source) for name, source in templates.items()}
    elif templates:
        tokenizer.chat_template = with_fixed_date(templates)
    return model, tokenizer


def _model_class(files: ModelFiles) -> Any:
    """Refuses a model that can neither write nor classify, before its weights are downloaded."""
    name, folder = files.name, files.fetch(["config.json"])
    if not (folder / "config.json").is_file():
        raise MetalError(f"'{name}' has no config.json, so it is not a transformers model.")
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if files.is_classifier():
        if config.num_labels < 2 or config.problem_type in ("multi_label_classification", "regression"):
            raise MetalError(f"'{name}' gives scores, not one class among several. {_USE_A_FUNCTION}")
        return transformers.AutoModelForSequenceClassification
    for architecture in config.architectures or ():
        # A bare name such as T5Model may still come with a head; missing weights tell later.
        known = getattr(transformers, architecture, None) if "For" in architecture else None
        if known is not None and not known.can_generate():
            raise MetalError(f"'{name}' is a {architecture}, which does not write text. {_USE_A_FUNCTION}")
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForCausalLM
    # Many chat models, such as Mistral 3, also take images and are listed only there.
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return transformers.AutoModelForImageTextToText
    raise MetalError(f"'{name}' is a {config.model_type} model, which does not write text. {_USE_A_FUNCTION}")


def _ending(model: Any, tokenizer: Any, prompter: Prompter) -> Ending:
    generation = model.generation_config
    # A fine-tuned model often keeps its base model's end token, though its turns end with the tokenizer's.
    tokens = {*_listed(generation.eos_token_id), *_listed(tokenizer.eos_token_id)}
    strings = tuple(_listed(generation.stop_strings))
    generation.eos_token_id, generation.stop_strings = sorted(tokens) or None, None
    return Ending(frozenset(tokens), strings, prompter.spell)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _budget(device: torch.device, settings: HfSettings) -> BatchLimits:
    tokens = settings.batch_tokens or _BATCH_TOKENS.get(device.type, _CPU_BATCH_TOKENS)
    return BatchLimits(
        tokens, torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else _CACHE_BYTES
    )


def _limits(config: Any, tokenizer: Any, settings: HfSettings, classifies: bool) -> Limits:
    config = config.get_text_config()
    positions = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    stated = tokenizer.model_max_length if tokenizer.model_max_length < _NO_LIMIT else None
    if classifies:
        # RoBERTa has two positions more than it can use, which only its tokenizer knows.
        usable = min((limit for limit in (positions, stated) if limit and limit > 0), default=None)
        return Limits(settings.max_input_tokens, usable)
    return Limits(settings.max_input_tokens or (stated if positions is None else None), positions)


def _fastest_engine(model: Any, settings: HfSettings, ending: Ending, budget: BatchLimits) -> Engine:
    plain = PlainEngine(model, settings, ending)
    if settings.engine == "auto":
        for kind in (T5Engine, PrefixTreeEngine):
            if kind.suits(model) and _agrees(fast := kind(model, settings, ending), plain, budget):
                return fast
    return plain


def _agrees(fast: Engine, plain: Engine, budget: BatchLimits) -> bool:
    """Tries a fast engine beside transformers itself, in case an architecture breaks its assumptions."""
    labels = LabelTree({(21, 22): 0, (23,): 1, (24,): 2})
    jobs = [Prompted(0, (11, 12, 13, 14), 2), Prompted(1, (11, 12, 15, 16, 17), 2)]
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
