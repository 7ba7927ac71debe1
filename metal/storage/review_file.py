"""`metal-reviews.jsonl`: a line for each review, so that it can be committed and merged."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec

from metal.core.reviews import Opinion, Review
from metal.storage.codec import check_version
from metal.support.errors import MetalError
from metal.support.files import atomic_write

FORMAT_VERSION = 1


class _Line(msgspec.Struct):
    review: Opinion
    input: dict[str, str]
    edited_input: dict[str, str]
    answer: str
    edited_answer: str
    perturbation: str = ""


def read_reviews(path: Path) -> list[Review]:
    reviews = []
    for number, line in enumerate(_content(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            data = json.loads(line)
            check_version(data["format_version"], FORMAT_VERSION, f"{path}, line {number},")
            reviews.append(Review(*msgspec.structs.astuple(msgspec.convert(data, _Line))))
        except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
            raise MetalError(
                f"{path}, line {number}, is no review ({error}). Mend or delete that line; a merge may have "
                "left it. The file is unchanged."
            ) from error
    return reviews


def add_reviews(path: Path, reviews: Sequence[Review]) -> None:
    """The lines that are there stay as they are."""
    known = {review.key: review for review in read_reviews(path)}
    lines = _content(path).splitlines()
    for review in reviews:
        if known.get(review.key) != review:
            line = json.dumps({"format_version": FORMAT_VERSION, **review._asdict()}, ensure_ascii=False)
            lines.append(line.encode(errors="backslashreplace"))
    with atomic_write(path, binary=True) as file:
        file.writelines(line + b"\n" for line in lines)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {error.strerror}.") from error
