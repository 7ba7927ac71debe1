"""Loads a GGUF file, quietly."""

from __future__ import annotations

import gc
import os
import sys
from collections import deque
from pathlib import Path
from typing import Any

import llama_cpp

from metal.backends.llamacpp.settings import LlamaSettings
from metal.support.errors import MetalError

_ERROR_LEVEL = 4
_errors: deque[str] = deque(maxlen=8)


def _log(level: int, text: bytes, _data: object) -> None:
    """Keeps llama.cpp's errors for our message. The bindings would print its warnings as well."""
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


_log_callback = llama_cpp.llama_log_callback(_log)


def load(path: Path, settings: LlamaSettings) -> Any:
    threads = settings.n_threads or _default_threads()
    _errors.clear()
    llama_cpp.llama_log_set(_log_callback, None)
    try:
        return llama_cpp.Llama(
            str(path),
            n_ctx=settings.n_ctx,
            n_gpu_layers=settings.n_gpu_layers,
            n_threads=threads,
            n_threads_batch=threads,
            # A sliding window's cache must be whole for a prompt's beginning to be reused.
            swa_full=True,
            verbose=False,
        )
    except (ValueError, RuntimeError) as error:
        cause = _errors[0] if _errors else error
        _discard_quietly(error)
        raise MetalError(
            f"llama.cpp cannot load {path.name} ({cause}). The file may be incomplete, too new for "
            f"llama-cpp-python {llama_cpp.__version__}, or too large: "
            "try --param n_gpu_layers=0 or a lower n_ctx."
        ) from error


def _discard_quietly(error: Exception) -> None:
    """The error's frames hold a half-built model, whose finaliser prints a traceback of its own."""
    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
    try:
        error.__traceback__ = None
        gc.collect()
    finally:
        sys.unraisablehook = hook


def precision(llama: Any) -> str:
    """The file's number format, such as F16 or Q4_K_M."""
    file_type = llama.metadata.get("general.file_type")
    for name, value in vars(llama_cpp).items():
        if name.startswith(("LLAMA_FTYPE_ALL_", "LLAMA_FTYPE_MOSTLY_")) and str(value) == file_type:
            return str(name.split("_", 3)[3])
    return "unknown"


def _default_threads() -> int:
    """llama-cpp-python counts the host's cores, and stalls in a container that has fewer."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    if given.isdecimal() and int(given):
        return int(given)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # On larger machines half of the processors are hyper-threads, which only slow llama.cpp down.
    return usable if usable <= 4 else min(max(usable // 2, 4), 16)
