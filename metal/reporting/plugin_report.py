"""A plugin's `Report` on the terminal and as a page."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from metal.core.edits import derive_edits
from metal.core.extension.reporter import Example, ExampleGroup, Report
from metal.evaluation.findings import Marked, Violation
from metal.reporting.console import Terminal, visible
from metal.reporting.terminal_examples import example_lines
from metal.support.formatting import counted

if TYPE_CHECKING:
    from rich.text import Text

_SCREEN_LINES = 28
_MOST_GROUPS = 5
_MOST_EXAMPLES = 8
_LONGEST_ID = 16
_SHORT_ANSWER = 60


def write_report_page(path: Path, report: Report) -> None:
    from metal.reporting.html.rendering import write_html

    answers = (each.answer for group in report.groups for each in group.examples)
    write_html(
        path,
        "plugin_report.html",
        title=report.title,
        report=report,
        marked_texts=_marked_texts,
        is_wordy=any(len(answer) > _SHORT_ANSWER for answer in answers),
        has_charts=any(section.chart for section in report.details),
    )


def show_report(terminal: Terminal, report: Report, page: Path) -> None:
    if not terminal.shows_results:
        return
    opening = [_line(report.title), _line(""), _line(report.verdict, "bold")]
    closing = [
        _line(""),
        *map(_line, report.notes),
        *(_line(f"Next: {step}") for step in report.next_steps),
        _line(f"To read more, or to send to someone: {page}"),
    ]
    room = _SCREEN_LINES - sum(map(terminal.height, (*opening, *closing)))
    for line in (*opening, *_groups_that_fit(terminal, report.groups, room)):
        terminal.show(line, wrap=False)
    if terminal.verbose:
        terminal.say("")
        for section in report.details:
            if section.table:
                terminal.table(*section.table, section.heading)
                terminal.say(section.text)
    for line in closing:
        terminal.show(line, wrap=False)


def _groups_that_fit(terminal: Terminal, groups: Sequence[ExampleGroup], room: int) -> list[Text]:
    """As many groups as fit with one example each, and then as many examples."""
    lines: list[Text] = []
    for shown in range(min(len(groups), _MOST_GROUPS), 0, -1):
        for examples in range(_MOST_EXAMPLES, 0, -1):
            lines = []
            for group in groups[:shown]:
                lines += (_line(""), _line(group.sentence, "bold"))
                lines += (line for each in group.examples[:examples] for line in _lines(each, terminal.width))
            if shown < len(groups):
                lines += (_line(""), _line(f"The report has {counted(len(groups) - shown, 'more finding')}."))
            if sum(map(terminal.height, lines)) <= room:
                return lines
    return lines


def _lines(example: Example, width: int) -> list[Text]:
    before, after = _marked_texts(example)
    if not after and len(example.id) <= _LONGEST_ID:
        before = [(f"[{example.id}] ", False), *before]
    violation = Violation(
        example.id,
        input=before,
        perturbed_input=after,
        output=example.answer,
        perturbed_output=example.edited_answer,
    )
    lines = example_lines(violation, width)
    if example.expected:
        lines.append(_line(f"   expected  {' '.join(example.expected.split())}"))
        lines[-1].truncate(width, overflow="ellipsis")
    return lines


def _marked_texts(example: Example) -> tuple[Marked, Marked]:
    """The input and the edited input, with the places where they differ."""
    text = example.input
    if not example.edited:
        return [(text, False)], []
    before, after, position = [], [], 0
    for start, end, replacement in derive_edits(text, example.edited):
        before += [(text[position:start], False), (text[start:end], True)]
        after += [(text[position:start], False), (replacement, True)]
        position = end
    return [*before, (text[position:], False)], [*after, (text[position:], False)]


def _line(text: str, style: str = "") -> Text:
    from rich.text import Text

    return Text(visible(text), style)
