"""From a path to its bytes, and from bytes to text in whichever encoding they were saved."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import IO

from metal.errors import MetalError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file. Save it as plain .xlsx or CSV",
    b"%PDF-": "is a PDF document. Save its texts as CSV or plain text",
    b"{\\rtf": "is rich text. Save it as plain text",
    b"\x1f\x8b": "is compressed. Unpack it first",
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run: git lfs pull",
}
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel: "CSV UTF-8").'


def read_file(path: Path, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise MetalError(f"{path} is a folder; a file is needed here.")
        if path.stat().st_size > limit:
            raise too_large(str(path), limit)
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except FileNotFoundError:
        raise MetalError(f"There is no file {path}.{_similar_file(path)}") from None
    except (OSError, ValueError) as error:
        raise MetalError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def read_stream(stream: IO[bytes], name: str, limit: int) -> bytes:
    chunks: list[bytes] = []
    size = 0
    while chunk := stream.read(2**22):
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise too_large(name, limit)
    return b"".join(chunks)


def too_large(name: str, limit: int) -> MetalError:
    return MetalError(f"{name} is larger than the limit of {limit // 2**20:,} MiB.")


def decode(data: bytes, name: str) -> str:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, and refuse what would come out garbled."""
    for start, problem in _NOT_TEXT.items():
        if data.startswith(start):
            raise MetalError(f"{name} {problem}.")
    if encoding := _wide_encoding(data):
        try:
            return data.decode(encoding).lstrip("\ufeff")
        except UnicodeDecodeError as error:
            raise MetalError(
                f"{name} is damaged or cut short: it is not valid {encoding.upper()}."
            ) from error
    try:
        text = data.decode().lstrip("\ufeff")
    except UnicodeDecodeError as error:
        _refuse_binary(data[:4096], name)
        return _decode_legacy(data, name, error.start)
    _refuse_binary(data[:4096].partition(b"\n")[0], name)
    return text


def line_at(text: str, position: int) -> int:
    ends = text.count("\n", 0, position) + text.count("\r", 0, position) - text.count("\r\n", 0, position)
    return ends + 1


def unfenced(text: str) -> str:
    """Blank out a Markdown code fence around the whole text, keeping the line numbers."""
    opening = re.match(r"\s*(```[\w-]*)[ \t]*[\r\n]", text)
    if opening and (body := text.rstrip()).endswith(("\n```", "\r```")):
        return text[: opening.start(1)] + body[opening.end(1) : -3]
    return text


def _refuse_binary(head: bytes, name: str) -> None:
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > max(8, len(head) // 20):
        raise MetalError(f"{name} is not a text file. METAL reads CSV, TSV, JSON, xlsx, Parquet and text.")


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte beside each Latin letter of the header.
    even, odd = data[0:64:2].count(0), data[1:64:2].count(0)
    if max(even, odd) >= 3 and max(even, odd) > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_legacy(data: bytes, name: str, first_bad: int) -> str:
    line = line_at(data[:first_bad].decode("latin-1"), first_bad)
    lenient = data.decode(errors="replace")
    bad = lenient.count("\ufffd")
    good = len(lenient) - len(lenient.encode("ascii", errors="ignore")) - bad
    if good * 4 >= bad and not _is_other_code_page(data):
        raise MetalError(f"{name}, line {line}: the file is UTF-8, but this line is not. {_SAVE_AS_UTF8}")
    try:
        if not _is_other_code_page(data):
            return data.removeprefix(codecs.BOM_UTF8).decode("cp1252")
    except UnicodeDecodeError:
        pass
    raise MetalError(
        f"{name}, line {line}: the encoding is not UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_UTF8}"
    )


def _is_other_code_page(data: bytes) -> bool:
    """Western text has no long runs of accented letters, and no symbols inside its words."""
    # Quotation marks, dashes and no-break spaces do not count: French sets several in a row.
    for run in re.findall(rb"[^\x00-\x7f\x84\x85\x91-\x97\xa0\xa1\xab\xbb\xbf]{4,}", data):
        if len(set(run)) > 2 and "\ufffd" in run.decode(errors="replace"):
            return True
    return bool(re.search(rb"[a-z][\x87-\x89\x8e\x9f\xb3\xb9][a-z]", data))


def _similar_file(path: Path) -> str:
    import difflib

    try:
        names = {entry.name.casefold(): entry for entry in path.parent.iterdir() if entry.is_file()}
    except OSError:
        return ""
    close = difflib.get_close_matches(path.name.casefold(), names, n=1, cutoff=0.7)
    return f" Did you mean {names[close[0]]}?" if close else ""
