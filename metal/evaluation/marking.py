"""An input with its edits marked, as the reports show it."""

from __future__ import annotations

from collections.abc import Mapping

from metal.core import paths
from metal.core.extension.attribute import FollowUp
from metal.core.task import Task
from metal.evaluation.findings import Caption, Marked


def marked_input(fields: Mapping[str, str], follow_up: FollowUp, task: Task, after: bool) -> Marked:
    """An input before or after a follow-up, with its edits and the captions of moved items marked."""
    before = follow_up.base(fields, task)
    shown = follow_up.apply(fields, task) if after else before
    sources = paths.moves(shown, follow_up.order) if after else {}
    pieces: list[tuple[str, bool]] = []
    for path, caption in paths.captions(shown).items():
        source = sources.get(path, path)
        text, edits, moved = before.get(source, ""), follow_up.edits.get(source, ()), source != path
        opening = Caption(caption) if caption.endswith(": ") else caption
        if paths.is_structured(path):
            pieces += [(opening, False), (paths.shown_text(path, shown[path]), moved or bool(edits))]
            continue
        pieces.append((Caption(caption.lstrip("\n")), True) if moved else (opening, False))
        position = 0
        for start, end, replacement in edits:
            pieces += [(text[position:start], False), (replacement if after else text[start:end], True)]
            position = end
        pieces.append((text[position:], False))
    return [piece for piece in pieces if any(piece)]
