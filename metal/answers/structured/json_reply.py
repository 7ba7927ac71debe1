"""A whole reply as its JSON and all that stands beside it, so that no part of it goes unseen."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from metal.answers.structured.json_reading import Found, Piece, canonical_json, leaves, scan_json

_NEARBY = 40
_BETWEEN_RECORDS = r"[\s,;]*"
# After a bracket too many, the rest of the object stands outside it.
_GOES_ON = re.compile(r"""[\s,}\]]*+["'][^"'\n]{1,80}["']\s*+:""")


def read_json(text: str, fits: Callable[[Any], bool] = lambda value: True) -> Found | None:
    """The likeliest answer in a text, with every value that is as likely. `fits` checks the schema."""
    pieces = [piece for piece in scan_json(text) if _is_data(text, piece)]
    runs = _records(text, pieces)
    ranks = [_rank(text, run, fits) for run in runs]
    best = max(filter(None, ranks), default=None)
    chosen = [run for run, rank in zip(runs, ranks, strict=True) if rank == best]
    if best is None or any(_GOES_ON.match(text, run[-1].end) for run in chosen):
        return None
    # A model may give its answer twice, but a record that it lists twice counts twice.
    distinct = {canonical_json([piece.found.value for piece in run if piece.found]): run for run in chosen}
    found = [piece.found for run in distinct.values() for piece in run if piece.found]
    values = [each.value for each in found]
    others = (piece for run, rank in zip(runs, ranks, strict=True) if rank != best for piece in run)
    asides = (canonical_json(each.value) if each else text[start:end] for start, end, each in others)
    repeats = set(map(canonical_json, values))
    return Found(
        values if len(values) > 1 else values[0],
        any(each.repaired for each in found),
        any(each.unclosed for each in found),
        len(values),
        tuple(aside for aside in asides if aside not in repeats),
        _remarks(text, pieces),
    )


def _is_data(text: str, piece: Piece) -> bool:
    """Within a sentence, [1] is a citation and {} a manner of speaking."""
    if piece.found is None:
        return bool(re.match(r"""[\[\s]*+\{|\[\s*+["']""", text[piece.start : piece.start + _NEARBY]))
    has_text = any(isinstance(leaf, str) for leaf in leaves(piece.found.value))
    return has_text or _stands_alone(text, piece.start, piece.end)


def _records(text: str, pieces: Sequence[Piece]) -> list[list[Piece]]:
    """The pieces, with those together that only white space or a comma parts."""
    runs: list[list[Piece]] = []
    for piece in pieces:
        if runs and re.fullmatch(_BETWEEN_RECORDS, text[runs[-1][-1].end : piece.start]):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return runs


def _rank(text: str, run: Sequence[Piece], fits: Callable[[Any], bool]) -> tuple[bool, ...] | None:
    found = [piece.found for piece in run if piece.found]
    if len(found) < len(run):
        return None
    start, end = run[0].start, run[-1].end
    return (
        all(fits(each.value) for each in found),
        re.search(r"(?i)``` ?(?:json\w?)?\s*$", text[max(0, start - _NEARBY) : start]) is not None,
        _stands_alone(text, start, end),
        # A model that follows broken JSON with valid JSON has corrected itself.
        not any(each.repaired for each in found),
    )


def _stands_alone(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - _NEARBY) : start].rpartition("\n")[2].strip()
    after = text[end : end + _NEARBY].partition("\n")[0].strip(" \t\r`.,")
    return not after and (not before or before.endswith((":", "：", "`", "json")))


def _remarks(text: str, pieces: Sequence[Piece]) -> str:
    said: list[str] = []
    position = 0
    for start, end, found in pieces:
        said += (text[position:start], found.remarks if found else "")
        position = end
    lines = re.sub(r"```(?: ?json)?\w*", "", "\n".join((*said, text[position:]))).splitlines()
    return "\n".join(line.strip() for line in lines if re.search(r"\w", line))
