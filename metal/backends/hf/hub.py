"""Finds a model's files in a folder or on the Hugging Face Hub, without importing torch."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging import CRITICAL
from pathlib import Path
from typing import Any

from metal.support.errors import MetalError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_SMALL_FILES = ("*.json", "*.model", "*.spm", "*.txt", "*.jinja")
_WEIGHTS = (("model*.safetensors",), ("pytorch_model*.bin",))


class ModelFiles:
    """One version of a model. A hub model stays at the revision on disk, so reruns need no network."""

    def __init__(self, name: str, revision: str = "main") -> None:
        self.name = name
        self.revision = revision
        self._snapshot: Path | None = None
        folder = Path(name).expanduser()
        self.folder = folder.resolve() if folder.is_dir() else None
        if self.folder is None and folder.is_file():
            advice = "Use llamacpp: for a GGUF file." if folder.suffix == ".gguf" else "Name its folder."
            raise MetalError(f"'{name}' is a file, not a model's folder. {advice}")
        if self.folder is None and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII):
            raise MetalError(f"'{name}' is neither a folder nor a hub name such as google/flan-t5-base.")

    def version(self) -> str | list[tuple[str, int, int]]:
        """Changes when the weights do: the hub's commit, or each file's name, size and time."""
        if self.folder is None:
            return self._locate().name
        patterns = [*_SMALL_FILES, "*.safetensors", "pytorch_model*.bin"]
        paths = sorted({path for pattern in patterns for path in self.folder.glob(pattern) if path.is_file()})
        return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]

    def config(self) -> dict[str, Any]:
        return self._json("config.json")

    def is_classifier(self) -> bool:
        architectures = self.config().get("architectures") or ()
        return any(name.endswith("ForSequenceClassification") for name in architectures)

    def chat_template(self) -> str:
        """Its source, or that of all of them; empty if there is none."""
        return self._tokenizer_template() or self.processor_template()

    def processor_template(self) -> str:
        """A model that also takes images may keep its only template where no tokenizer looks."""
        if self._tokenizer_template():
            return ""
        return str(self._json("chat_template.json").get("chat_template") or "")

    def _tokenizer_template(self) -> str:
        folder = self._with_small_files()
        files = [path.read_text(encoding="utf-8", errors="replace") for path in folder.glob("*.jinja")]
        return "".join(files) or str(self._json("tokenizer_config.json").get("chat_template") or "")

    def has_stop_strings(self) -> bool:
        self._with_small_files()
        return bool(self._json("generation_config.json").get("stop_strings"))

    def _with_small_files(self) -> Path:
        """Weights are downloaded last, so with them on disk there is no need for the network."""
        folder = self.folder or self._locate()
        return folder if any(_is_whole(folder, kind) for kind in _WEIGHTS) else self.fetch(_SMALL_FILES)

    def _json(self, name: str) -> dict[str, Any]:
        """Empty if the file is missing or damaged, which loading the model explains."""
        try:
            return dict(json.loads(((self.folder or self._locate()) / name).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def fetch(self, patterns: Sequence[str], *, large: bool = False) -> Path:
        """The model's folder, holding those of the matching files that exist."""
        if self.folder is not None:
            return self.folder
        snapshot = self._locate()
        present = _is_whole(snapshot, patterns)
        with self._hub(progress=large and not present and sys.stderr.isatty()):
            from huggingface_hub import snapshot_download

            # A pattern's star also matches slashes, which would bring in exports and old checkpoints.
            nested = None if any("/" in pattern for pattern in patterns) else ["*/*"]
            try:
                snapshot_download(
                    self.name,
                    revision=self._locate().name,
                    allow_patterns=list(patterns),
                    ignore_patterns=nested,
                )
            except OSError:
                # Offline, a copy that another tool made is usable though it lacks optional files.
                if not present:
                    raise
        return snapshot

    def fetch_for_transformers(self) -> Path:
        """The model's folder, with its tokenizer and one format of its weights."""
        folder = self.fetch(_SMALL_FILES)
        for patterns in _WEIGHTS:
            if any(any(self.fetch(patterns, large=True).glob(pattern)) for pattern in patterns):
                return folder
        raise MetalError(f"'{self.name}' has no weights that transformers can load (model.safetensors).")

    def _locate(self) -> Path:
        """The revision's folder in the hub's cache, which is named after its commit."""
        if self._snapshot is None:
            with self._hub():
                import huggingface_hub as hub

                config = hub.try_to_load_from_cache(self.name, "config.json", revision=self.revision)
                if not isinstance(config, str):
                    # Without a network this fails at once, where a download would retry for half a minute.
                    hub.get_hf_file_metadata(hub.hf_hub_url(self.name, "config.json", revision=self.revision))
                    config = hub.hf_hub_download(self.name, "config.json", revision=self.revision)
            self._snapshot = Path(config).parent
        return self._snapshot

    @contextmanager
    def _hub(self, *, progress: bool = False) -> Iterator[None]:
        """Keeps the hub's client quiet, and turns its errors into ours."""
        from huggingface_hub.utils import logging
        from huggingface_hub.utils.tqdm import (
            are_progress_bars_disabled,
            disable_progress_bars,
            enable_progress_bars,
        )

        level = logging.get_verbosity()
        hide = not progress and not are_progress_bars_disabled()
        logging.set_verbosity(CRITICAL)
        if hide:
            disable_progress_bars()
        try:
            yield
        except Exception as error:
            raise MetalError(self._explain(error)) from error
        finally:
            logging.set_verbosity(level)
            if hide:
                enable_progress_bars()

    def _explain(self, error: Exception) -> str:
        from huggingface_hub import errors

        if isinstance(error, errors.GatedRepoError):
            return (
                f"'{self.name}' is gated. Accept its terms on the Hugging Face Hub, then run: hf auth login"
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return f"'{self.name}' has no revision '{self.revision}'."
        if isinstance(error, errors.RemoteEntryNotFoundError):
            return f"'{self.name}' has no config.json, so it is not a transformers model."
        if self._snapshot is not None and _status(error) in (401, 403, 404):
            return (
                f"The Hugging Face Hub has '{self.name}', but refused one of its files "
                f"(HTTP {_status(error)}). A proxy may block large files; or else run: hf auth login"
            )
        if _status(error) in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            return (
                f"There is no folder '{self.name}', and the Hugging Face Hub offers no model of that name. "
                "Check the spelling; for a private model, run: hf auth login"
            )
        return (
            f"Could not download '{self.name}' from the Hugging Face Hub "
            f"({first_line(error.__cause__ or error)}). Check the network, or name a folder with the model."
        )


def _is_whole(folder: Path, patterns: Sequence[str]) -> bool:
    """Whether there are matching files, and with one shard of the weights all the others."""
    names = [path.name for pattern in patterns for path in folder.glob(pattern)]
    shard_counts = [int(shard[1]) for name in names if (shard := re.search(r"-\d+-of-(\d+)\.", name))]
    return bool(names) and len(shard_counts) >= max(shard_counts, default=0)


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return getattr(response, "status_code", None)


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__
