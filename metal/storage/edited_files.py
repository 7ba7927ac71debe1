"""Keeps the result files that a person has changed, before METAL replaces them."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from metal.support.files import write_error

EDITED = "edited"
# `written` is cut to whole seconds, and some file systems round to two.
_SLACK_SECONDS = 3


def file_digests(files: Iterable[Path]) -> dict[str, str]:
    return {file.name: _digest(file) for file in files}


def keep_edited(
    folder: Path, names: Iterable[str], manifest: Mapping[str, Any], warn: Callable[[str], None]
) -> None:
    """Copy those of these files that are not as the manifest has them. A copy is named by its content."""
    for name in names:
        file = folder / name
        if file.parent != folder or not (file.is_file() and _was_changed(file, manifest)):
            continue
        copy = folder / EDITED / f"{file.stem}-{_digest(file)[:6]}{file.suffix}"
        try:
            copy.parent.mkdir(exist_ok=True)
            shutil.copy2(file, copy)
        except OSError as error:
            raise write_error(copy, error) from error
        warn(f"{file} was changed since METAL wrote it, so it is kept as {copy}.")


def _was_changed(file: Path, manifest: Mapping[str, Any]) -> bool:
    if "digests" in manifest:
        return bool(manifest["digests"].get(file.name) != _digest(file))
    # Formats 1 and 2 have no digests.
    written = datetime.fromisoformat(manifest["written"]).timestamp()
    return file.stat().st_mtime > written + _SLACK_SECONDS


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]
