"""A run's `report.html`."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from metal.evaluation.findings import Findings, Violation
from metal.reporting.html_sections import panels
from metal.reporting.rate_figure import short_name
from metal.reporting.rendering import write_html

_EXAMPLE_LENGTH = 240
_TERSE_REPLY = 60


def write_report(path: str | Path, findings: Findings) -> None:
    sections = panels(findings)
    answer, *detail = re.split(r"(?<=[.!?])\s+(?=[A-Z\d])", findings.headline, maxsplit=1)
    write_html(
        path,
        "report.html",
        title=f"{findings.task} on {findings.model}",
        answer=answer,
        detail=detail,
        findings=findings,
        counts=_counts(findings),
        example=next(filter(_is_brief, findings.violations[:10]), None),
        sections=sections,
        filters=_filters(findings),
        about_violations=_about_violations(findings),
        verdicts={1: "violated", 0: "held", None: "skipped"},
        caption=_caption,
        layout="wordy" if any(len(item.output) > _TERSE_REPLY for item in findings.violations) else "terse",
        short_name=short_name,
        has_charts=any(section.figure for section in sections)
        or any(part.template or part.sections for part in findings.parts),
    )


def _counts(findings: Findings) -> dict[str, str]:
    rows = [row for row in findings.rows if not row.is_control]
    counts = {
        "Inputs": findings.inputs,
        "Pairs judged": sum(row.held + row.violated for row in rows),
        "Violations": sum(row.violated for row in rows),
        "Pairs skipped": sum(row.skipped for row in rows),
    }
    return {name: f"{count:,}" for name, count in counts.items()}


def _is_brief(violation: Violation) -> bool:
    """Whether a violation can be taken in at a glance, as the one example under the answer must be."""
    pieces = (*violation.input, *violation.perturbed_input)
    texts = [text for text, _ in pieces] + [violation.answer or "", violation.perturbed_answer or ""]
    return violation.confirmation != "flaky" and sum(map(len, texts)) <= 2 * _EXAMPLE_LENGTH


def _caption(violation: Violation) -> str:
    variant = f"variant {violation.variant}" if violation.variant > 1 else ""
    severity = f"severity {violation.severity:.2f}" if violation.severity else ""
    parts = (violation.attribute, f"input {violation.input_id}", variant, violation.reason)
    return " · ".join(
        filter(None, (*parts, violation.confirmation, severity, "fragile input" if violation.fragile else ""))
    )


def _about_violations(findings: Findings) -> str:
    total, listed = sum(row.violated for row in findings.rows if not row.is_control), len(findings.violations)
    if not total and not listed:
        return "There were none." if any(row.held for row in findings.rows) else "No pair could be judged."
    advice = "Each is a suspect: read it to see whether the model or the edit is at fault."
    if listed < total:
        return f"These are {listed:,} of {total:,}; violations.csv has them all. {advice}"
    return advice


def _filters(findings: Findings) -> dict[str, list[tuple[str, int]]]:
    """The values of each field by which the violations differ, with their counts."""
    filters = {}
    for name in ("attribute", "perturbation", "reason", "confirmation"):
        counts = Counter(getattr(violation, name) for violation in findings.violations)
        if len(counts) > 1:
            filters[name] = sorted((value, count) for value, count in counts.items() if value)
    return filters
