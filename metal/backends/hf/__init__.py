"""Private: local models through transformers. Nothing heavy is imported until a reply is needed."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from metal.backends.hf.hub import ModelFiles
from metal.backends.hf.reasoning import may_reason
from metal.backends.hf.settings import HfSettings, read_settings
from metal.core.extension.backend import BatchBackend, CallError, ModelOptions, Reply, Request
from metal.core.paths import PROMPT, SYSTEM

if TYPE_CHECKING:
    from metal.backends.hf.classifier import Classifier
    from metal.backends.hf.runner import Runner

_AMD_DRIVER = Path("/dev/kfd")


class TransformersBackend(BatchBackend):
    """A causal model, an encoder-decoder model or a classifier, from the Hugging Face Hub or a folder."""

    name = "hf"
    aliases: ClassVar[Mapping[str, str]] = {"local": "google/flan-t5-base"}
    probability_source = "likelihood"
    price = (0.0, 0.0)
    supports = frozenset({"history", "tools"})

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(self.aliases.get(model, model), options)
        self._settings = read_settings(options.params)
        self._files = ModelFiles(self.model, self._settings.revision)
        self._runner: Runner | Classifier | None = None
        self._details: Mapping[str, Any] = {}
        self.batch_noise = _may_use_half_precision(self._settings) and not self._settings.samples
        self.deterministic = not self._settings.samples and not self.batch_noise

    @cached_property
    def ignores(self) -> frozenset[str]:  # type: ignore[override]
        # Not known at construction, which must not need the network.
        return frozenset({PROMPT, SYSTEM} if self._files.is_classifier() else ())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_runner": None}

    def identity(self) -> Mapping[str, Any]:
        settings = asdict(self._settings)
        # The weights stand for the revision, and the other two change only the speed.
        for name in ("revision", "engine", "batch_tokens"):
            del settings[name]
        del settings["thinking"], settings["labels"]
        template = self._files.chat_template()
        revised = "strftime_now" in template or may_reason(template) or self._files.has_stop_strings()
        revised = revised or bool(self._files.processor_template())
        settings |= self._settings.later_identity(revised=revised)
        if self._settings.dtype == self._settings.device == "auto":
            settings["nvidia"] = _has_nvidia_gpu()
        return {
            "backend": self.name,
            "model": str(self._files.folder or self.model),
            "weights": self._files.version(),
            "params": settings,
        }

    def details(self) -> Mapping[str, Any]:
        return self._runner.details() if self._runner else self._details

    def prepare(self) -> None:
        self._load()

    def ask_batch(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply | CallError]]:
        return self._load().answer(requests)

    async def close(self) -> None:
        self._details = self.details()
        self._runner = None

    def _load(self) -> Runner | Classifier:
        if self._runner is None:
            from metal.backends.hf.quiet import import_transformers

            import_transformers()
            from metal.backends.hf.loading import load

            self._runner = load(self._files, self._settings)
        return self._runner


def _may_use_half_precision(settings: HfSettings) -> bool:
    """There, rounding differs enough between batches to change a reply."""
    if settings.dtype != "auto":
        return settings.dtype != "float32"
    if settings.device != "auto":
        return settings.device.startswith("cuda")
    # Windows and WSL have only the driver's tool, and PyTorch calls AMD's cards CUDA too.
    has_driver = shutil.which("nvidia-smi") is not None or _AMD_DRIVER.exists()
    return _has_nvidia_gpu() or (_cuda_is_visible() and has_driver)


def _has_nvidia_gpu() -> bool:
    """Whether `auto` is likely to mean bfloat16, which gives other replies than float32."""
    return _cuda_is_visible() and Path("/proc/driver/nvidia/gpus").is_dir()


def _cuda_is_visible() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
