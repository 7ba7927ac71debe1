"""Finds a GGUF file on disk or on the Hugging Face Hub."""

from __future__ import annotations

import mmap
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metal.backends.hf.hub import first_line
from metal.support.errors import MetalError, require

_OWN_FILE = "To use a file of your own: --llm llamacpp:PATH/TO/MODEL.gguf"
_TEMPLATE_KEY = b"tokenizer.chat_template"
_LARGEST_HEADER = 32 * 2**20
_PART = r"-(\d{5})-of-(\d{5})(?=\.gguf$)"


def require_bindings() -> None:
    try:
        require("llama_cpp", "llamacpp")
    except MetalError as error:
        raise MetalError(f"{error}\n{_OWN_FILE}") from None


def find_weights(model: str, revision: str) -> LocalWeights | HubWeights:
    path = Path(model).expanduser()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise MetalError(f"{model} is not a GGUF file.")
        return LocalWeights(path.absolute())
    if path.is_dir():
        raise MetalError(f"{model} is a folder. Name a .gguf file, or use hf: for a transformers model.")
    named = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?::(.+))?", model, re.ASCII)
    if not named or named[1].lower().endswith(".gguf"):
        raise MetalError(f"There is no file {model}. A hub model is named as llamacpp:OWNER/REPO:QUANT.")
    return HubWeights(named[1], named[2] or "", revision)


@dataclass(frozen=True)
class LocalWeights:
    path: Path

    def identity(self) -> dict[str, Any]:
        status = self.path.stat()
        return {"model": str(self.path.resolve()), "weights": [status.st_size, status.st_mtime_ns]}

    def chat_template(self) -> str:
        return _template_in(self.path)

    def fetch(self) -> Path:
        return self.path


@dataclass
class HubWeights:
    """A file in a hub repository. It stays at the commit that is on disk, so reruns need no network."""

    repo: str
    wanted: str
    """A quantisation such as Q4_K_M, a file's name, or nothing if the repository has one model."""
    revision: str
    _found: tuple[str, str] | None = None
    _listed_template: str = ""

    def identity(self) -> dict[str, Any]:
        commit, file = self._locate()
        return {"model": f"{self.repo}:{file}", "weights": commit}

    def chat_template(self) -> str:
        """From the file if it is on disk, and until then as the hub lists it."""
        commit, file = self._locate()
        import huggingface_hub as hub

        path = hub.try_to_load_from_cache(self.repo, file, revision=commit)
        return _template_in(Path(path)) if isinstance(path, str) else self._listed_template

    def fetch(self) -> Path:
        commit, file = self._locate()
        import huggingface_hub as hub

        paths = [hub.try_to_load_from_cache(self.repo, part, revision=commit) for part in _parts(file)]
        if not all(isinstance(path, str) for path in paths):
            print(f"Downloading {file} from {self.repo}, once. {_OWN_FILE}", file=sys.stderr)
            with self._explained():
                paths = [hub.hf_hub_download(self.repo, part, revision=commit) for part in _parts(file)]
        return Path(str(paths[0]))

    def _locate(self) -> tuple[str, str]:
        self._found = (
            self._found or (self._on_disk() if self.wanted else self._sole_model()) or self._on_hub()
        )
        return self._found

    def _sole_model(self) -> tuple[str, str]:
        """One file on disk does not show that there are no others, so the hub is asked if it answers."""
        saved = self._on_disk()
        try:
            listed = self._on_hub()
        except MetalError as error:
            if saved and error.__cause__:
                return saved
            raise
        return saved or listed

    def _on_disk(self) -> tuple[str, str] | None:
        import huggingface_hub as hub

        try:
            repos = hub.scan_cache_dir(hub.constants.HF_HUB_CACHE).repos
        except hub.errors.CacheNotFound:
            return None
        saved = [revision for repo in repos if repo.repo_id == self.repo for revision in repo.revisions]
        for revision in sorted(saved, key=lambda revision: -revision.last_modified):
            names = (file.file_path.relative_to(revision.snapshot_path).as_posix() for file in revision.files)
            files = self._matching(names)
            if len(files) == 1 and self.revision in ("main", revision.commit_hash):
                return revision.commit_hash, files[0]
        return None

    def _on_hub(self) -> tuple[str, str]:
        from huggingface_hub import model_info

        # Said now, before the network can fail for a reason that matters less.
        require_bindings()
        with self._explained():
            info = model_info(self.repo, revision=self.revision)
        offered = _models(sibling.rfilename for sibling in info.siblings or ())
        files = self._matching(offered)
        if not offered or not info.sha:
            raise MetalError(f"{self.repo} has no GGUF file. For a transformers model, use hf:{self.repo}.")
        if len(files) != 1:
            raise MetalError(
                f"Choose one file of {self.repo}, by its name or quantisation, as in "
                f"llamacpp:{self.repo}:{offered[0]}. It has: {', '.join(files or offered)}."
            )
        self._listed_template = (info.gguf or {}).get("chat_template") or ""
        return info.sha, files[0]

    def _matching(self, files: Iterable[str]) -> list[str]:
        ending = re.escape(_stem(self.wanted)) if self.wanted else ".*"
        return [file for file in _models(files) if re.search(rf"(?i)(?:^|[/.-]){ending}$", _stem(file))]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise MetalError(
                f"Cannot get {self.repo} from the Hugging Face Hub ({first_line(error)}). {_OWN_FILE}"
            ) from error


def _template_in(path: Path) -> str:
    """Read without the bindings, which a cached run never loads. A type and a length follow the key."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        key = data.find(len(_TEMPLATE_KEY).to_bytes(8, "little") + _TEMPLATE_KEY, 0, _LARGEST_HEADER)
        if key < 0:
            return ""
        start = key + 8 + len(_TEMPLATE_KEY) + 4 + 8
        length = int.from_bytes(data[start - 8 : start], "little")
        return data[start : start + min(length, _LARGEST_HEADER)].decode(errors="replace")


def _models(files: Iterable[str]) -> list[str]:
    """The files that can be loaded: no vision projectors, and only the first part of a split model."""
    return sorted(
        file for file in files if file.endswith(".gguf") and "mmproj" not in file and file == _parts(file)[0]
    )


def _parts(file: str) -> list[str]:
    split = re.search(_PART, file)
    if not split:
        return [file]
    return [re.sub(_PART, f"-{part:05}-of-{split[2]}", file) for part in range(1, max(int(split[2]), 1) + 1)]


def _stem(file: str) -> str:
    return re.sub(_PART, "", file).removesuffix(".gguf")
