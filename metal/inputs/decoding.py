"""From a path to its bytes, and from bytes to text in whichever encoding they were saved."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import charset_normalizer

from metal.inputs.limits import too_large
from metal.support.errors import MetalError

_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
_MOST_CHAOS = 0.2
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


def decode(data: bytes, name: str) -> str:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, and refuse what would come out garbled."""
    for start, problem in _NOT_TEXT.items():
        if data.startswith(start):
            raise MetalError(f"{name} {problem}.")
    # Left to choose, the library takes valid UTF-8 with look-alike letters or emoticons for UTF-16.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    for match in sorted(matches, key=lambda match: _ENCODINGS.index(match.encoding)):
        if match.bom or match.chaos < _MOST_CHAOS or (match.encoding == "utf_8" and 0 not in data[:8]):
            return str(match).lstrip("\ufeff")
    raise MetalError(
        f"{name} is cut short, is not a text file, or its encoding is not UTF-8, UTF-16 or Windows-1252. "
        'Save it as UTF-8 (in Excel: "CSV UTF-8").'
    )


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
