"""`replies.jsonl` and `shrunk.jsonl`: every input, reply and verdict. All reports derive from them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from metal.core.case import Case, Shrunk
from metal.core.run_info import RunInfo
from metal.storage import migrations
from metal.storage.codec import decode_case, decode_shrunk, encode_case
from metal.support.errors import MetalError

CASES = "replies.jsonl"
SHRUNK = "shrunk.jsonl"

T = TypeVar("T")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=float).encode


def json_line(value: Any) -> str:
    return _encode(value) + "\n"


def case_line(case: Case) -> str:
    return json_line(encode_case(case))


def read_cases(path: Path, info: RunInfo, header_lines: int = 0) -> Iterator[Case]:
    """A file with fewer cases than `info` records is refused, since its rates would pass for the run's."""
    recorded = info.pairs.get("inputs", 0)
    count = 0
    for case in _read_lines(path, lambda data: decode_case(data, info.task), header_lines):
        if info.format_version and info.format_version < migrations.SELF_DESCRIBING:
            migrations.describe_case(case, info)
        count += 1
        yield case
    if count < recorded:
        raise MetalError(f"{path} is cut short: it holds {count:,} of {recorded:,} inputs.")


def read_shrunk(folder: Path) -> Iterator[Shrunk]:
    return _read_lines(folder / SHRUNK, decode_shrunk) if (folder / SHRUNK).exists() else iter(())


def _read_lines(path: Path, parse: Callable[[Any], T], header_lines: int = 0) -> Iterator[T]:
    number = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if number > header_lines and line.strip():
                    yield parse(json.loads(line))
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MetalError(f"{path}, line {number}: the file is damaged ({error!r}).") from error
