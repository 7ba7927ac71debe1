"""Real pydantic-ai and LangGraph agents on a scripted model."""

from dataclasses import replace

import pytest

from benchmarks.simulated.agents import FAULTS, WAYS_IN, Model, accused
from tests.agents.helpers import ALLOWED, reasons, run
from tests.agents.test_outcomes import AGENT

FRAMEWORKS = ("pydantic-ai", "LangGraph")


@pytest.mark.parametrize("way", [*FRAMEWORKS, "driven"])
def test_five_planted_faults_are_found_by_default(way):
    assert accused(run(WAYS_IN[way](Model(FAULTS)))) >= set(FAULTS.values())


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_agent_that_wanders_is_not_accused(seed):
    result = run(WAYS_IN["bare"](Model(wanders=True, seed=seed)), seed=seed)
    assert len(result.verdicts) > 20
    assert not accused(result)


@pytest.mark.parametrize("way", FRAMEWORKS)
def test_a_framework_cannot_swallow_the_end_of_a_run(way):
    def model(request, steps):
        return ("get_order", {"order": 101}) if request.isupper() else "Hello."

    result = run(WAYS_IN[way](model), ALLOWED[:1], replace(AGENT, max_steps=2), perturb="uppercase")
    assert reasons(result) == {"never-stops"}
