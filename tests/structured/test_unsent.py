"""What an application does not take cannot pass a test."""

import pytest

import metal


@pytest.mark.parametrize(
    ("task", "model", "perturb"),
    [
        ("rag", lambda question: question, "shuffle-items"),
        ("tools", lambda text: text, "shuffle-tools,add-tools"),
    ],
)
def test_a_change_that_the_application_cannot_see_is_skipped(capsys, task, model, perturb):
    result = metal.run(task, model, perturb=f"{perturb},uppercase", judge=lambda prompt: "same", limit=4)
    unsent = result.verdicts[result.verdicts.reason == "not-sent"]
    assert (set(unsent.perturbation), len(unsent)) == (set(perturb.split(",")), len(result.verdicts) - 4)
    assert ("takes no 'passages'" in capsys.readouterr().err) == (task == "rag")
