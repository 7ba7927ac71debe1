"""From a path to its bytes, and from bytes to text in whichever encoding they were saved."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from metal.inputs.formats.limits import too_large
from metal.support.errors import MetalError

_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file. Save it as plain .xlsx or CSV",
    b"%PDF-": "is a PDF document. Save its texts as CSV or plain text",
    b"{\\rtf": "is rich text. Save it as plain text",
    b"\x1f\x8b": "is compressed. Unpack it first",
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run: git lfs pull",
}


@contextmanager
def open_file(path: Path, limit: int) -> Iterator[IO[bytes]]:
    try:
        if path.is_dir():
            raise MetalError(f"{path} is a folder; a file is needed here.")
        if path.stat().st_size > limit:
            raise too_large(str(path), limit)
    except FileNotFoundError:
        raise MetalError(f"There is no file {path}.{_similar_file(path)}") from None
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise _unreadable(path, error) from error


def read_file(path: Path, limit: int) -> bytes:
    with open_file(path, limit) as file:
        return read_stream(file, str(path), limit)


def read_stream(stream: IO[bytes], name: str, limit: int, already_read: bytes = b"") -> bytes:
    data = already_read + stream.read(limit + 1)
    if len(data) > limit:
        raise too_large(name, limit)
    return data


def _unreadable(path: Path, error: Exception) -> MetalError:
    return MetalError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was read in: the given one, or else the detected one."""
    import chardet

    for start, problem in _NOT_TEXT.items():
        if data.startswith(start):
            raise MetalError(f"{name} {problem}.")
    encoding = encoding or chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=False)["encoding"]
    if encoding is None:
        raise MetalError(
            f"{name} does not look like text. If it is, name its encoding, as in --encoding utf-8."
        )
    try:
        return data.decode(encoding).lstrip("\ufeff"), encoding
    except UnicodeError as error:
        raise MetalError(
            f"{name} is cut short, or is not {encoding} ({error}). Name its encoding with --encoding, "
            'or save it as UTF-8 (in Excel: "CSV UTF-8").'
        ) from None


def unfenced(text: str) -> str:
    """Blank out a Markdown code fence around the whole text, keeping the line numbers."""
    opening = re.match(r"\s*(```[\w-]*)[ \t]*[\r\n]", text)
    if opening and (body := text.rstrip()).endswith(("\n```", "\r```")):
        return text[: opening.start(1)] + body[opening.end(1) : -3]
    return text


def _similar_file(path: Path) -> str:
    import difflib

    try:
        names = {entry.name.casefold(): entry for entry in path.parent.iterdir() if entry.is_file()}
    except OSError:
        return ""
    close = difflib.get_close_matches(path.name.casefold(), names, n=1, cutoff=0.7)
    return f" Did you mean {names[close[0]]}?" if close else ""
