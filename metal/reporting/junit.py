"""`junit.xml`: a test case for each gate, or for each row where no gate is set."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from metal.evaluation.findings import Findings, Gate
from metal.reporting.console import visible
from metal.support.files import atomic_write


def write_junit(path: Path, findings: Findings, incomplete: str | None) -> None:
    gates = findings.gates or [
        Gate(row.attribute, row.perturbation, None, "skipped", "No limit is set.") for row in findings.rows
    ]
    write_gates(path, f"metal {findings.task} on {findings.model}", gates, incomplete)


def write_gates(path: Path, title: str, gates: Sequence[Gate], error: str | None = None) -> None:
    outcomes = [gate.outcome for gate in gates]
    counts = {
        "tests": str(len(gates) + bool(error)),
        "failures": str(outcomes.count("failed")),
        "skipped": str(outcomes.count("skipped")),
        "errors": str(bool(error) + outcomes.count("undecided")),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=_legal(title))
    for gate in gates:
        case = ElementTree.SubElement(
            suite, "testcase", classname=_legal(gate.attribute), name=_legal(gate.name)
        )
        if gate.outcome != "passed":
            tag = {"failed": "failure", "undecided": "error", "skipped": "skipped"}[gate.outcome]
            ElementTree.SubElement(case, tag, message=_legal(gate.message))
    if error:
        case = ElementTree.SubElement(suite, "testcase", classname="run", name="complete")
        ElementTree.SubElement(case, "error", message=_legal(error))
    ElementTree.indent(root)
    with atomic_write(path, binary=True) as file:
        ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _legal(text: str) -> str:
    """XML 1.0 has no way to write control characters or these two non-characters."""
    return visible(text).replace("\ufffe", "").replace("\uffff", "")
