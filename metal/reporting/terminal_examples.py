"""One violation on the terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby, takewhile, zip_longest
from typing import TYPE_CHECKING

from metal.evaluation.findings import Caption, Marked, Violation
from metal.reporting.console import Terminal, visible
from metal.reporting.markdown import plain_markdown
from metal.reporting.prose.findings import edited_answer

if TYPE_CHECKING:
    from rich.text import Text

_INDENT = 13
_MOST_LINES = 3
_MOST_STEPS = 4
_NARROWEST = 40
_AGAINST = "” against “"


def example_lines(violation: Violation, width: int) -> list[Text]:
    """Its smallest form, a line for each text however long that is."""
    room = max(_NARROWEST, width - _INDENT)
    edited = violation.shrunk_input or violation.perturbed_input
    whole = (violation.answer or violation.output, edited_answer(violation))
    answers = _from_the_difference([plain_markdown(answer) for answer in whole], room)
    lines = []
    for caption, pieces, answer in zip(("input", "edited"), (violation.input, edited), answers, strict=True):
        if not pieces:
            continue
        said = answer or "(nothing)"
        parts = _parts(pieces, room)
        # A short answer stands beside its input.
        beside = len(said) <= room // 4 and not any(violation.steps)
        for number, part in enumerate(parts):
            line = _captioned("" if number else caption)
            for text, is_edited in _excerpt(part, room - (len(said) + 6 if beside else 0)):
                line.append(_one_line(text), "reverse" if is_edited else "")
            lines.append(line)
        if beside:
            lines[-1].append("  ->  ").append(_one_line(said), "cyan")
        elif not any(violation.steps):
            lines.append(_captioned("  answer").append(_one_line(_clipped(said, room)), "cyan"))
    lines += _step_lines(violation, room, _MOST_STEPS)
    if violation.detail:
        lines.append(_captioned("differs").append(_one_line(_short_detail(violation.detail, 2 * room))))
    return lines


def _short_detail(detail: str, room: int) -> str:
    """Two quoted sentences share the room, so that the second is not cut off."""
    quotes = plain_markdown(detail).split(_AGAINST)
    share = room // len(quotes) - len(_AGAINST)
    shown = _from_the_difference(quotes, share) if len(quotes) > 1 else quotes
    return _AGAINST.join(_clipped(quote, share) for quote in shown)


def show_whole(terminal: Terminal, violation: Violation) -> None:
    """For someone who has to judge it."""
    terminal.say(f"{violation.perturbation}, input {violation.input_id}: {violation.reason}", "bold")
    sides = (
        ("input", violation.input, violation.output),
        ("edited", violation.perturbed_input, violation.perturbed_output),
    )
    for caption, pieces, reply in sides:
        line = _captioned(caption)
        for text, is_edited in pieces:
            line.append(_indented(text), "reverse" if is_edited else "")
        terminal.show(line, wrap=False)
        terminal.show(_captioned("  answer").append(_indented(reply), "cyan"), wrap=False)
    for line in _step_lines(violation, terminal.width - _INDENT, None):
        terminal.show(line, wrap=False)
    if violation.detail:
        terminal.show(_captioned("differs").append(_indented(violation.detail)), wrap=False)


def _indented(text: str) -> str:
    return visible(text).replace("\n", "\n" + " " * _INDENT)


def _captioned(caption: str) -> Text:
    from rich.text import Text

    return Text(f"   {caption}".ljust(_INDENT))


def _step_lines(violation: Violation, room: int, most: int | None) -> list[Text]:
    """The two runs side by side, in their true order."""
    half = room // 2 - 2 if violation.perturbed_input else room
    lines = []
    if any(violation.steps) and violation.perturbed_input:
        lines.append(_captioned("").append("with the input".ljust(half) + " | with the edit", "dim"))
    steps_in_turn = enumerate(zip_longest(*violation.steps, fillvalue=""), violation.shared_steps + 1)
    rows = [(f"step {number}", steps) for number, steps in steps_in_turn]
    if most and rows:
        # The writes come last, as a rule.
        rows[1 : max(1, len(rows) - most + 1)] = []
        edited = violation.shrunk_output if violation.shrunk_input else violation.perturbed_output
        rows.append(("reply", (plain_markdown(violation.output), plain_markdown(edited or ""))))
    for caption, steps in rows:
        first, second = (_one_line(_clipped(step, half)) for step in _from_the_difference(steps, half))
        shown = f"{first.ljust(half)} | {second}" if violation.perturbed_input else first
        lines.append(_captioned(caption).append(shown.rstrip()))
    return lines


def _from_the_difference(texts: Sequence[str], room: int) -> list[str]:
    """Two texts that would look alike once clipped keep their opening, and go on where they part."""
    shared = sum(1 for _ in takewhile(lambda both: len(set(both)) == 1, zip(*texts, strict=False)))
    if shared < 2 * room // 3 or len(set(texts)) == 1 or max(map(len, texts)) <= room:
        return list(texts)
    return [f"{text[: room // 3]} ... {text[shared - room // 6 :]}" for text in texts]


def _parts(pieces: Marked, room: int) -> list[Marked]:
    """A line for each field, list or turn. Of many, only the first that are edited and the last are kept."""
    parts: list[Marked] = []
    for name, group in groupby(_split(pieces), _list_name):
        members = list(group)
        parts += [_list_line(name, members, room)] if name else members
    if len(parts) <= _MOST_LINES:
        return parts
    own = [place for place, part in enumerate(parts) if any(is_edited for _, is_edited in part)]
    return [parts[place] for place in sorted({*own[: _MOST_LINES - 1], len(parts) - 1})]


def _list_name(part: Marked) -> str:
    found = re.fullmatch(r"(\w+)\.\d+: ", part[0][0])
    return found[1] if found else ""


def _list_line(name: str, items: Sequence[Marked], room: int) -> Marked:
    share = max(_NARROWEST // 2, (3 * room // 4 - len(name)) // len(items))
    line = [(f"{name}:", False)]
    for number, (_, *text) in enumerate(items, 1):
        line += [(f" [{number}] ", False), *_excerpt(text, share)]
    return line


def _split(pieces: Marked) -> list[Marked]:
    parts: list[list[tuple[str, bool]]] = [[]]
    for text, is_edited in pieces:
        if isinstance(text, Caption):
            parts.append([])
        parts[-1].append((text.lstrip("\n") if isinstance(text, Caption) else text, is_edited))
    return [part for part in parts if part]


def _excerpt(pieces: Marked, room: int) -> Marked:
    """A long text keeps the surroundings of its first edit."""
    length = sum(len(text) for text, _ in pieces)
    if length <= room:
        return pieces
    before = sum(len(text) for text, _ in takewhile(lambda piece: not piece[1], pieces)) % length
    start = max(0, min(before - room // 3, length - room + 4))
    end = length if length - start <= room - 4 else start + room - (8 if start else 4)
    kept = [("... ", False)] if start else []
    position = 0
    for text, is_edited in pieces:
        kept.append((text[max(0, start - position) : max(0, end - position)], is_edited))
        position += len(text)
    return [*kept, (" ...", False)] if end < length else kept


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 4] + " ..."


def _one_line(text: str) -> str:
    return visible(text).replace("\n", "↵")
