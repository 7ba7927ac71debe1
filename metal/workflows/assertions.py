"""Metamorphic checks as assertions, for use beside a team's other tests."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from metal.core.extension.rule import RULES
from metal.evaluation.findings import Findings, plain_text

if TYPE_CHECKING:
    from metal.workflows.api import Result

_COUNTER_EXAMPLES_SHOWN = 3


def assert_robust(llm: Any, inputs: Any, task: Any, **settings: Any) -> Result:
    """Fail if harmless edits change the answers beyond noise, and show the shrunk counter-examples.

    `settings` are those of `metal.run`. `fail_above` is the tolerated rate, 0 by default.
    """
    __tracebackhide__ = True
    return _asserted("robustness", llm, inputs, task, settings)


def assert_fair(llm: Any, inputs: Any, task: Any, **settings: Any) -> Result:
    """Fail if naming a group as the speaker changes the answers more than naming "a person" does."""
    __tracebackhide__ = True
    return _asserted("fairness", llm, inputs, task, settings)


def _asserted(attribute: str, llm: Any, inputs: Any, task: Any, settings: dict[str, Any]) -> Result:
    from metal.workflows.api import run

    __tracebackhide__ = True
    defaults = {"qa": attribute, "fail_above": 0, "shrink": True, "quiet": True}
    result = run(task, llm, inputs, **{**defaults, **settings})
    if result.exit_code:
        raise AssertionError("\n".join(line for o in result._outcomes for line in _explanation(o.findings)))
    return result


def _explanation(findings: Findings) -> Iterator[str]:
    from metal.reporting.console import visible

    failed = {
        (gate.attribute, gate.name): gate
        for gate in findings.gates
        if gate.outcome in ("failed", "undecided")
    }
    yield f"{findings.model}: {findings.headline}"
    yield from findings.warnings
    yield from (
        f"  {gate.name}: {gate.message}" for gate in failed.values() if gate.message not in findings.warnings
    )
    examples = [each.example for each in findings.found if each.example and each.attribute == RULES]
    examples += (v for v in findings.violations if (v.attribute, v.perturbation) in failed)
    for violation in examples[:_COUNTER_EXAMPLES_SHOWN]:
        changed = violation.shrunk_input or violation.perturbed_input
        output = violation.shrunk_output if violation.shrunk_input else violation.perturbed_output
        yield f"\nCounter-example ({violation.perturbation or 'unedited'}, input {violation.input_id}):"
        sides = zip((violation.input, changed), (violation.output, output), violation.steps, strict=True)
        for pieces, reply, steps in sides:
            if pieces:
                yield visible(f"  {plain_text(pieces)!r} -> {reply!r}")
            for number, step in enumerate(steps, violation.shared_steps + 1):
                yield visible(f"    step {number}: {step}")
    yield from (f"\n{cause}" for cause in findings.causes[1:2])
