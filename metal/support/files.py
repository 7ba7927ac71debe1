"""Writing a file so that a reader finds the old one or the new one, never half of either."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from metal.support.errors import MetalError

_NO_SPACE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


@contextmanager
def atomic_write(path: str | Path, binary: bool = False) -> Iterator[IO[Any]]:
    """Open `path` for writing; it appears, whole, when the block ends without an error.

    Missing folders are made. Text is UTF-8 with line ends as given, and a lone surrogate, which
    UTF-8 cannot hold, is written as its backslash escape.
    """
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device such as /dev/stdout cannot be replaced, only written to.
            with _open(path, "w", binary) as file:
                yield file
        else:
            with _replacing(path.resolve(), binary) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_error(path, error) from error


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the half-written files of killed processes, and leave those of running ones."""
    if os.name != "posix":
        return
    for draft in folder.glob(".*.*-????????.tmp"):
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.kill(int(draft.suffixes[-2][1:].partition("-")[0]), 0)
            except ProcessLookupError:
                draft.unlink()


def write_error(path: Path, error: OSError) -> MetalError:
    if error.errno in _NO_SPACE:
        return MetalError(
            f"Cannot write {path}: the disk is full ({error.strerror}). "
            "Free some space and run the same command again."
        )
    if isinstance(error, FileExistsError | NotADirectoryError):
        return MetalError(f"Cannot write {path}: part of that path is a file, not a folder.")
    return MetalError(f"Cannot write {path}: {error.strerror or error}.")


@contextmanager
def _replacing(path: Path, binary: bool) -> Iterator[IO[Any]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:50]}.{os.getpid()}-{os.urandom(4).hex()}.tmp")
    try:
        with _open(draft, "x", binary) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _open(path: Path, mode: str, binary: bool) -> IO[Any]:
    if binary:
        return path.open(mode + "b")
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="")
