"""A regression suite's file: a header like `run.json`, then a line for each case."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.storage.case_file import case_line, json_line
from metal.storage.codec import check_version, decode_run_info, encode_run_info
from metal.support.errors import MetalError
from metal.support.files import atomic_write

FORMAT_VERSION = 3
_KIND = "suite"


def write_suite(path: Path, info: RunInfo, cases: Iterable[Case]) -> None:
    with atomic_write(path) as file:
        file.write(json_line({"format_version": FORMAT_VERSION, "kind": _KIND, **encode_run_info(info)}))
        file.writelines(map(case_line, cases))


def read_suite_info(path: Path) -> RunInfo:
    try:
        with path.open("rb") as file:
            header = json.loads(file.readline())
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("kind") != _KIND:
        raise MetalError(f"{path} is not a suite written by metal suite.")
    check_version(header.get("format_version"), FORMAT_VERSION, path)
    return decode_run_info(header, str(path))
