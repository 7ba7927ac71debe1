"""`junit.xml`: a test case for each gate, or for each row where no gate is set."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from metal.evaluation.findings import Findings, Gate
from metal.reporting.console import visible
from metal.support.files import atomic_write

_TAGS = {"failed": "failure", "undecided": "error", "skipped": "skipped"}


def write_junit(path: Path, findings: Findings, incomplete: str | None) -> None:
    gates = findings.gates or [
        Gate(row.attribute, row.perturbation, None, "skipped", "No limit is set.") for row in findings.rows
    ]
    write_gates(path, f"metal {findings.task} on {findings.model}", gates, incomplete, findings.highlights)


def write_gates(
    path: Path, title: str, gates: Sequence[Gate], error: str | None = None, remarks: Sequence[str] = ()
) -> None:
    if error:
        gates = [*gates, Gate("run", "complete", None, "undecided", error)]
    outcomes = [gate.outcome for gate in gates]
    counts = {
        "tests": str(len(gates)),
        "failures": str(outcomes.count("failed")),
        "errors": str(outcomes.count("undecided")),
    }
    root = ElementTree.Element("testsuites", counts)
    # Jenkins's schema allows `skipped` only on the suite.
    skipped = str(outcomes.count("skipped"))
    suite = ElementTree.SubElement(root, "testsuite", counts, name=_legal(title), skipped=skipped, time="0")
    for gate in gates:
        names = {"classname": _legal(gate.attribute), "name": _legal(gate.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time="0")
        if tag := _TAGS.get(gate.outcome):
            # GitLab shows the text, and Jenkins the attribute.
            ElementTree.SubElement(case, tag, message=_legal(gate.message)).text = _legal(gate.message)
    if remarks:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(_legal, remarks))
    ElementTree.indent(root)
    with atomic_write(path, binary=True) as file:
        ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _legal(text: str) -> str:
    """XML 1.0 has no way to write control characters or these two non-characters."""
    return visible(text).replace("\ufffe", "").replace("\uffff", "")
