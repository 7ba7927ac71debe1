"""A run's `report.html`."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from metal.evaluation.findings import Findings, Violation
from metal.reporting.html.rate_figure import short_name
from metal.reporting.html.rendering import write_html
from metal.reporting.html.sections import panels
from metal.reporting.prose.first_screen import gate_sentence

_TERSE_REPLY = 60


def write_report(path: str | Path, findings: Findings) -> None:
    sections = panels(findings)
    answer, *detail = re.split(r"(?<=[.!?])\s+(?=[A-Z\d])", findings.verdict, maxsplit=1)
    write_html(
        path,
        "report.html",
        title=f"{findings.task} on {findings.model}",
        answer=answer,
        detail=detail,
        findings=findings,
        counts=_counts(findings),
        gates=gate_sentence(findings.gates, findings.warnings),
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
        "Edits judged": sum(row.held + row.violated for row in rows),
        "Violations": sum(row.violated for row in rows),
        "Edits skipped": sum(row.skipped for row in rows),
    }
    return {name: f"{count:,}" for name, count in counts.items()}


def _caption(violation: Violation) -> str:
    variant = f"variant {violation.variant}" if violation.variant > 1 else ""
    severity = f"severity {violation.severity:.2f}" if violation.severity else ""
    parts = (violation.attribute, f"input {violation.input_id}", variant, violation.reason)
    return " · ".join(
        filter(
            None,
            (
                *parts,
                violation.confirmation,
                violation.review,
                severity,
                "fragile input" if violation.fragile else "",
            ),
        )
    )


def _about_violations(findings: Findings) -> str:
    total, listed = sum(row.violated for row in findings.rows if not row.is_control), len(findings.violations)
    if not total and not listed:
        return "There were none." if any(row.held for row in findings.rows) else "Nothing could be judged."
    advice = "Read one to see whether the model or the edit is at fault; metal review records what you find."
    if listed < total:
        return f"These are {listed:,} of {total:,}; violations.csv has them all, the flaky too. {advice}"
    return advice


def _filters(findings: Findings) -> dict[str, list[tuple[str, int]]]:
    """The values of each field by which the violations differ, with their counts."""
    filters = {}
    for name in ("attribute", "perturbation", "reason", "confirmation"):
        counts = Counter(getattr(violation, name) for violation in findings.violations)
        if len(counts) > 1:
            filters[name] = sorted((value, count) for value, count in counts.items() if value)
    return filters
