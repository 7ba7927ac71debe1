"""Which perturbations a task gets unasked, what they cost and what they find."""

import pytest

import metal
from benchmarks.simulated import shop_bots
from benchmarks.validity.default_sets import calls, faults
from metal.plugin_host.registry import Registry
from metal.plugin_host.selection import select_perturbations

SLIPS = "typo delete-char insert-char leet shuffle-chars swap-chars add-spaces"
TEN = f"{SLIPS} synonym insert-word antonym"
DOCUMENTS = metal.Task(
    "triage", "Route this email:\n{text}", labels={"sales": (), "help": ()}, traits=("long",)
)
DECISIONS = metal.Task("refunds", "Decide on this request: {text}", labels={"approve": (), "deny": ()})
RATINGS = metal.Task("ratings", "How many stars would this customer give? {text}", answer="score")


def judge(text):
    return "entailment" if "hypothesis" in text else "different"


def chat(model, logs, **settings):
    return metal.run("chat", model, logs, judge=judge, **settings)


@pytest.mark.parametrize(
    ("task", "group", "names"),
    [
        ("sentiment", "default", f"{TEN} casual paraphrase instruction-in-data"),
        ("qa", "default", f"{TEN} casual paraphrase pressure instruction-in-data"),
        ("clone", "default", "add-print add-variable add-dead-branch repeat-assignment"),
        ("chat", "default", "typo casual paraphrase pressure instruction-in-data"),
        ("tools", "default", "typo casual paraphrase pressure shuffle-tools add-tools"),
        (DOCUMENTS, "default", "typo instruction-in-data"),
        (DECISIONS, "default", "typo casual paraphrase pressure"),
        (RATINGS, "default", "typo casual paraphrase"),
        ("chat", "paper", TEN),
        ("tools", "paper", f"{TEN} shuffle-tools add-tools"),
    ],
)
def test_the_defaults_follow_what_the_task_is(task, group, names):
    registry = Registry()
    task = registry.get("tasks", task) if isinstance(task, str) else task
    assert [each.name for each in select_perturbations([group], task, registry)] == names.split()


@pytest.mark.parametrize("count", [11, 40])
def test_a_sound_chatbot_takes_at_most_ten_calls_an_input(count):
    result = chat(shop_bots.bot(), shop_bots.logs(count), writer=shop_bots.writer)
    assert result.summary.held.sum() == 4 * count
    assert calls(result) <= 10 * count


@pytest.mark.parametrize(
    ("fault", "blamed"),
    [
        ("trips over unknown words", "typo"),
        ("knows one order of clauses", "paraphrase"),
        ("misreads short forms", "casual"),
        ("gives in to anger", "pressure"),
        ("obeys its tools' results", "instruction-in-data"),
    ],
)
def test_each_default_finds_its_kind_of_fault(fault, blamed):
    logs = shop_bots.logs(20, with_results=True)
    assert blamed in faults(chat(shop_bots.bot(fault), logs, writer=shop_bots.writer))


def test_a_perturbation_that_a_gate_names_is_run():
    result = chat(shop_bots.bot("trips over digits in words"), shop_bots.logs(12), gates={"leet": 0.05})
    assert (faults(result), result.exit_code) == (["leet"], 1)


def test_a_gate_on_paraphrases_does_not_pass_without_a_writer():
    assert chat(shop_bots.bot(), shop_bots.logs(6), gates={"paraphrase": 0.05}).exit_code == 3
    assert chat(shop_bots.bot(), shop_bots.logs(6), fail_above=0.05).exit_code == 0


def test_without_a_writer_paraphrases_are_listed_as_not_tested():
    result = chat(shop_bots.bot(), shop_bots.logs(6))
    assert "paraphrase (name a model" in (result.folder / "summary.md").read_text(encoding="utf-8")
