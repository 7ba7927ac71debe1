"""Markdown: replies that are written in it, and `summary.md`, the first screen for a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from metal.evaluation.findings import Findings, Violation, plain_text
from metal.reporting.console import visible
from metal.reporting.prose.findings import edited_answer
from metal.reporting.prose.first_screen import gate_sentence
from metal.support.files import atomic_write
from metal.support.formatting import counted

MARKUP = r"(?m)\*\*|`|^ {0,3}(?:#{1,6}|[-*+]|\d+[.)]|>) |^\|"
_FINDINGS_SHOWN = 5
_LONGEST_TEXT = 600


def plain_markdown(text: str) -> str:
    """On one line, without the marks of emphasis and headings."""
    return " ".join(re.sub(r"(?m)\*\*|```\w*|^ {0,3}#{1,6} ", "", text).split())


def write_markdown(path: Path, findings: Findings) -> None:
    with atomic_write(path) as file:
        file.write("\n\n".join(_blocks(findings)) + "\n")


def _blocks(findings: Findings) -> Iterator[str]:
    yield _text(f"METAL: {findings.task} on {findings.model}, {counted(findings.inputs, 'input')}")
    yield f"## {_text(findings.verdict)}"
    for finding in findings.found[:_FINDINGS_SHOWN]:
        yield f"**{_text(finding.sentence)}** {_text(finding.common_edit)}".strip()
        if finding.example:
            yield _fenced("\n".join(_example(finding.example)))
    if more := len(findings.found[_FINDINGS_SHOWN:]):
        yield f"The report has {counted(more, 'more finding')}."
    yield from map(_text, findings.highlights)
    yield from (f"> **Warning:** {_text(warning)}" for warning in findings.warnings)
    yield from map(_text, filter(None, (gate_sentence(findings.gates, findings.warnings), findings.untested)))
    for what, command in findings.next_steps:
        yield f"Next: {_text(what)}"
        if command:
            yield _fenced(command)
    yield "To read more, or to send to someone: `report.html`."


def _example(violation: Violation) -> Iterator[str]:
    edited = violation.shrunk_input or violation.perturbed_input
    lines = [("input", plain_text(violation.input)), *(("  step", step) for step in violation.steps[0])]
    lines.append(("  answer", plain_markdown(violation.answer or violation.output)))
    if edited:
        lines += [("edited", plain_text(edited)), *(("  step", step) for step in violation.steps[1])]
        lines.append(("  answer", plain_markdown(edited_answer(violation))))
    if violation.detail:
        lines.append(("differs", plain_markdown(violation.detail)))
    for caption, text in lines:
        shown = (
            text
            if len(text) <= _LONGEST_TEXT
            else f"{text[: _LONGEST_TEXT // 2]} ... {text[-_LONGEST_TEXT // 2 :]}"
        )
        yield caption.ljust(10) + shown.replace("\n", "\n" + " " * 10)


def _text(text: str) -> str:
    """Nothing in it is markup, a link or a mention."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#!]", r"\\\g<0>", " ".join(visible(text).split()))
    return re.sub(r"@(?=\w)|:(?=//)|(?<=www)\.", "\\g<0>&#8203;", escaped)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{visible(text)}\n{fence}"
