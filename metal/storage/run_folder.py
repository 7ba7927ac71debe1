"""A run's folder: claiming it without harming another run, and its `run.json`."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metal.core.run_info import RunInfo
from metal.storage.codec import check_version, decode_run_info
from metal.storage.edited_files import file_digests, keep_edited
from metal.support.errors import MetalError
from metal.support.files import atomic_write, remove_abandoned_drafts, write_error
from metal.support.version import __version__

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT_VERSION = 3
MANIFEST = "run.json"
RUN = "run"
"""The kind of folder that holds judged pairs."""
_JOURNAL = ".replies.sqlite"
_LOCK = ".lock"
_OUTPUT_SUFFIXES = (".csv", ".html", ".xml", ".jsonl")


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
    except (FileNotFoundError, NotADirectoryError):
        raise MetalError(f"{folder} is not a run's folder: it has no {MANIFEST}.") from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise MetalError(f"{path} is damaged, or was not written by METAL ({error!r}).") from error
    check_version(version, FORMAT_VERSION, folder)
    return dict(manifest)


def read_run_info(folder: Path) -> RunInfo:
    manifest = read_manifest(folder)
    if manifest.get("kind") == "matrix":
        raise MetalError(f"{folder} holds several runs. Name one of its subfolders.")
    if manifest.get("kind") != RUN:
        raise MetalError(f"{folder} was written by 'metal {manifest.get('kind')}', not by 'metal run'.")
    if manifest.get("status") == "running":
        raise MetalError(f"The run in {folder} has not finished. Its command resumes it.")
    return decode_run_info(manifest, str(folder / MANIFEST))


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    with atomic_write(folder / MANIFEST) as file:
        json.dump(manifest, file, indent=2, ensure_ascii=False, default=str)
        file.write("\n")


@contextmanager
def rewriting(folder: Path, name: str, warn: Callable[[str], None]) -> Iterator[Path]:
    """For one file of a finished run that is written again. Gives its path."""
    manifest = read_manifest(folder)
    keep_edited(folder, [name], manifest, warn)
    yield folder / name
    # Unless the manifest lists it, the next run in this folder takes it for a user's file and stops.
    if name not in manifest.get("files", [name]):
        manifest["files"].append(name)
    if "digests" in manifest:
        manifest["digests"].update(file_digests([folder / name]))
    write_manifest(folder, manifest)


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def slug(text: str) -> str:
    """A short, portable piece of a file name."""
    return re.sub(r"[^a-z0-9.]+", "-", re.split(r"[/\\:]", text.lower())[-1]).strip("-.")[:40]


def default_folder(name: str, identity: str, keep_finished: bool) -> Path:
    """The same run gets the same folder, unless that would replace replies kept nowhere else."""
    for attempt in count(1):
        path = Path("outputs", f"{name}-{identity[:8]}" + (f"-{attempt}" if attempt > 1 else ""))
        if not (
            keep_finished and (path / MANIFEST).exists() and read_manifest(path).get("status") == "complete"
        ):
            break
    return path


class RunFolder:
    def __init__(
        self,
        path: Path,
        kind: str,
        identity: str,
        files: Sequence[str],
        overwrite: bool,
        warn: Callable[[str], None],
    ) -> None:
        """`files` are the names that the run may write; with none, any name of an output's kind."""
        self.path = path
        self._files = files
        self._warn = warn
        self._head = {"format_version": FORMAT_VERSION, "kind": kind, "identity": identity}
        self._made_folder = not path.exists()
        self.was_complete = self._finished_whole = False
        if path.exists() and not path.is_dir():
            raise MetalError(f"--out {path} is a file, not a folder.")
        self._lock = _locked(path)
        try:
            self._claim(kind, identity, overwrite)
        except BaseException:
            self._unlock()
            raise

    def _claim(self, kind: str, identity: str, overwrite: bool) -> None:
        path, files = self.path, self._files
        if (path / MANIFEST).exists():
            previous = read_manifest(path)
            if (previous.get("kind"), previous.get("identity")) == (kind, identity):
                self.was_complete = previous.get("status") == "complete"
                self._keep_edited(previous)
                if files and "files" in previous:
                    self._refuse_collisions(own=previous["files"])
                    # The list goes stale if this run is killed, and its files would then pass for a user's.
                    write_manifest(path, {name: value for name, value in previous.items() if name != "files"})
                return
            self._replace(previous, overwrite)
        self._refuse_collisions()
        self._write("running", {})

    @property
    def journal(self) -> Path:
        """Holds the replies of an unfinished run that asks afresh, so that it resumes too."""
        return self.path / _JOURNAL

    def finish(self, facts: Mapping[str, Any], complete: bool = True) -> None:
        self._write("complete" if complete else "incomplete", facts)
        remove_abandoned_drafts(self.path)
        self._finished_whole = complete
        self._unlock()

    def release(self) -> None:
        """Unlock, and drop a journal that has served or the traces of a run that never got a reply."""
        with suppress(OSError, MetalError):
            if self._finished_whole:
                for file in self.path.glob(f"{_JOURNAL}*"):
                    file.unlink()
            elif self._lock.is_locked and self._is_unused(read_manifest(self.path)):
                (self.path / MANIFEST).unlink()
        self._unlock()

    def _is_unused(self, manifest: Mapping[str, Any]) -> bool:
        return manifest.get("status") == "running" and not (self._outputs() or self.journal.exists())

    def _unlock(self) -> None:
        if not self._lock.is_locked:
            return
        with suppress(OSError):
            (self.path / _LOCK).unlink()
        self._lock.release()
        if self._made_folder:
            with suppress(OSError):
                self.path.rmdir()

    def _replace(self, previous: Mapping[str, Any], overwrite: bool) -> None:
        if not (overwrite or self._is_unused(previous)):
            raise MetalError(
                f"{self.path} holds a different run (another command, model, input or setting). "
                "Choose another --out, or replace that run with --overwrite."
            )
        self._keep_edited(previous)
        try:
            for file in self.path.iterdir():
                if file.name in previous.get("files", self._files) or file.name.startswith(_JOURNAL):
                    file.unlink()
        except OSError as error:
            raise write_error(self.path, error) from error

    def _keep_edited(self, previous: Mapping[str, Any]) -> None:
        if previous.get("status") != "running":
            keep_edited(self.path, previous.get("digests") or previous.get("files", ()), previous, self._warn)

    def _refuse_collisions(self, own: Sequence[str] = ()) -> None:
        if foreign := [file.name for file in self._outputs() if file.name not in own]:
            raise MetalError(
                f"{self.path} holds {foreign[0]}, which is not this run's and might be replaced. "
                "Choose another --out."
            )

    def _outputs(self) -> list[Path]:
        files = sorted(self.path.iterdir()) if self.path.is_dir() else []
        return [f for f in files if (f.name in self._files if self._files else f.suffix in _OUTPUT_SUFFIXES)]

    def _write(self, status: str, facts: Mapping[str, Any]) -> None:
        stamp = {"written": datetime.now(UTC).isoformat(timespec="seconds"), "versions": _versions()}
        files: dict[str, Any] = {}
        if status != "running":
            digests = file_digests(self._outputs())
            files = {"files": list(digests), "digests": digests}
        write_manifest(self.path, {**self._head, "status": status, **stamp, **files, **facts})


def _locked(folder: Path) -> BaseFileLock:
    """The system lifts the lock when its process ends, so a killed run blocks nothing."""
    from filelock import FileLock, Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK, thread_local=False)
        lock.acquire(blocking=False)
    except Timeout:
        raise MetalError(
            f"{folder} is in use by another run that has not ended. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise write_error(folder, error) from error
    return lock


def _versions() -> dict[str, str]:
    import platform
    import sys

    libraries = ("openai", "google.genai", "torch", "transformers", "llama_cpp", "onnxruntime")
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    found = {name: str(version) for name, version in loaded.items() if version}
    return {"metal": __version__, "python": platform.python_version(), **found}
