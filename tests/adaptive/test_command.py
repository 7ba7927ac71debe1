import csv
import json
import re
from itertools import count
from pathlib import Path

import pytest

from metal_adaptive.matching import contains, same_text
from tests.support.server import Completion, Failure

THINGS = ["soup", "hotel", "kettle", "film", "bicycle", "garden", "concert", "printer", "jacket", "bakery"]
OPENINGS = ["Honestly", "Well", "So", "Frankly", "Overall", "Today", "Again", "Yes"]


def rows(name, folder="out"):
    with Path(folder, name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(name, header, data):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *data])


@pytest.fixture
def replay(cli):
    lines = [
        {
            "id": f"{opening}-{thing}",
            "input": f"{opening}, the {thing} was good.",
            "passed": thing not in THINGS[:3],
        }
        for opening in OPENINGS
        for thing in THINGS
    ]
    Path("r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return lambda *args: cli("adaptive", "--replay", "r.jsonl", "--out", "out", *args)


@pytest.fixture
def live(cli, server):
    """Eighty positive reviews, and a model that calls any about soup negative."""
    data = [(f"{o}-{t}", f"{o}, the {t} was good.", "positive") for o in OPENINGS for t in THINGS]
    write_rows("d.csv", ["id", "text", "label"], data)
    server.respond = lambda prompt, body: "Negative." if "soup" in prompt else "**Positive**"
    model = ("--llm", "openai:mock", "--base-url", server.url)
    return lambda *args, task="sentiment", input=None: cli(
        "adaptive", "--task", task, *model, "--data", "d.csv", "--out", "out", *args, input=input
    )


def test_a_replay_writes_orders_that_bear_out_its_apfd(replay):
    result = replay("--strategy", "auto,random", "--strategy", "NCD-selective,tsdm", "--json")
    assert result.exit_code == 0
    scores = {row["strategy"]: float(row["apfd"]) for row in rows("apfd.csv")}
    assert list(scores) == ["auto", "random", "ncd-selective", "tsdm"]
    for name, score in scores.items():
        order = [row for row in rows("order.csv") if row["strategy"] == name]
        assert len({row["id"] for row in order}) == 80
        positions = [int(row["rank"]) for row in order if row["passed"] == "false"]
        assert score == pytest.approx(1 - sum(positions) / (80 * 24) + 1 / 160)
    assert scores["auto"] > 0.75
    assert (
        json.loads(result.stdout)["strategies"] == json.loads(Path("out/run.json").read_text())["strategies"]
    )
    assert len(rows("failures.csv")) == 24
    assert "Wrong answers found" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_budget_leaves_apfd_undefined_and_a_larger_one_continues(replay):
    assert "at random would find about 3.0" in replay("--budget", 10).stdout
    assert rows("apfd.csv")[0]["apfd"] == ""
    first = rows("order.csv")
    assert len(first) == 10
    replay("--budget", 500)
    assert rows("order.csv")[:10] == first
    assert rows("progress.csv")[-1]["failures"] == "24"


def test_another_run_is_not_replaced(replay):
    replay()
    assert "different run" in replay("--seed", 1).stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--strategy", "ncd-selectiv"], "Did you mean 'ncd-selective'"),
        (["--task", "sentiment"], "--task has no effect with --replay"),
        (["--k", "0"], "whole number from 1"),
        (["--tau", "nan"], "above 0 and at most 1"),
        (["--budget", "0"], "--budget"),
    ],
)
def test_bad_flags_are_named(replay, args, message):
    result = replay(*args)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not Path("out").exists()


def test_a_source_of_tests_is_needed(cli):
    assert "--replay" in cli("adaptive").stderr


def test_a_plugin_file_adds_distances_and_strategies(replay, cli):
    Path("mine.py").write_text(
        "from metal_adaptive import Distance, Strategy\n"
        "size = Distance('size', lambda a, b: abs(len(a) - len(b)))\n"
        "broken = Strategy('broken', lambda pool: pool.verdicts)\n"
    )
    assert "size" in cli("list", "distances", "--plugin", "mine.py").stdout
    result = replay("--plugin", "mine.py", "--strategy", "broken")
    assert result.exit_code == 2
    assert "The strategy 'broken' failed: AttributeError" in result.stderr
    assert replay("--plugin", "mine.py", "--strategy", "size,size-selective").exit_code == 0
    assert [row["strategy"] for row in rows("apfd.csv")] == ["size", "size-selective"]


def test_expected_answers_judge_a_live_run_within_its_budget(live, server):
    assert live("--budget", 30).exit_code == 0
    assert len(server.requests) == 30
    assert {(row["id"].split("-")[1], row["kind"]) for row in rows("failures.csv")} == {
        ("soup", "positive → negative")
    }
    assert len(rows("failures.csv")) >= 6


def test_a_batch_is_asked_concurrently_and_each_test_once(live, server):
    server.respond = lambda prompt, body: Completion("positive", delay=0.03)
    result = live("--strategy", "ncd,random", "--concurrency", 8, "--verbose")
    assert (len(server.requests), len(rows("order.csv"))) == (80, 160)
    assert server.peak > 1
    assert "APFD is undefined" in result.stdout


@pytest.mark.parametrize(("tau", "passed"), [(0.5, "true"), (0.75, "false")])
def test_a_sampling_model_is_run_five_times_against_tau(live, server, tau, passed):
    calls = count()
    server.respond = lambda prompt, body: "positive" if next(calls) % 5 < 3 else "negative"
    live("--budget", 2, "--batch", 1, "--param", "temperature=0.7", "--tau", tau)
    assert len(server.requests) == 10
    assert [row["passed"] for row in rows("order.csv")] == [passed] * 2


def test_a_run_out_of_calls_keeps_its_results_and_resumes(live, server):
    assert live("--budget", 40, "--max-calls", 25).exit_code == 3
    assert len(rows("order.csv")) == 25
    assert json.loads(Path("out/run.json").read_text())["status"] == "incomplete"
    assert live("--budget", 40, "--max-calls", 25).exit_code == 0
    assert len(server.requests) == len(rows("order.csv")) == 40


def test_a_larger_budget_continues_a_live_run(live, server):
    live("--budget", 22)
    first = rows("order.csv")
    live("--budget", 60)
    assert rows("order.csv")[:22] == first
    assert len(server.requests) == 60


def test_a_rerun_that_stops_early_leaves_finished_results(live):
    live("--budget", 30)
    finished = rows("order.csv")
    result = live("--budget", 60, "--max-calls", 1)
    assert (result.exit_code, rows("order.csv")) == (3, finished)
    assert "left as they were" in result.stderr


def test_tests_that_could_not_be_judged_are_left_out_of_apfd(live, server):
    answer = server.respond
    server.respond = lambda prompt, body: Failure(400, "No.") if "hotel" in prompt else answer(prompt, body)
    assert "8 inputs that could not be judged" in live().stdout
    judged = [row["passed"] for row in rows("order.csv") if row["passed"]]
    positions = [place for place, passed in enumerate(judged, 1) if passed == "false"]
    assert float(rows("apfd.csv")[0]["apfd"]) == pytest.approx(1 - sum(positions) / (72 * 8) + 1 / 144)


def test_failed_calls_are_not_failures(live, server):
    server.respond = lambda prompt, body: Failure(400, "maximum context length", "context_length_exceeded")
    result = live("--budget", 3)
    assert result.exit_code == 3
    assert [row["passed"] for row in rows("order.csv")] == [""] * 3


@pytest.mark.parametrize(
    ("label", "message"), [("", "has no expected answer"), ("great", "not one of positive")]
)
def test_labels_are_checked_before_any_call(live, server, label, message):
    write_rows("d.csv", ["text", "label"], [("Fine.", "pos"), ("Nice.", label)])
    assert message in live().stderr
    assert not server.requests


@pytest.mark.parametrize(("args", "calls"), [([], 7), (["--executions", 3], 21), (["--perturb", "typo"], 25)])
def test_a_dry_run_sends_nothing(live, server, args, calls):
    assert json.loads(live("--budget", 7, "--dry-run", "--json", *args).stdout)["calls"] == calls
    assert not server.requests
    assert not Path("out").exists()


@pytest.mark.parametrize(("match", "failures"), [("contains", ["2"]), ("exact", ["1", "2"])])
def test_a_template_with_several_variables(live, server, match, failures):
    Path("sum.toml").write_text(
        'name = "sum"\nfields = ["b", "a"]\nanswer = "text"\nprompt = "Add {a} and {b}."'
    )
    write_rows("d.csv", ["a", "b", "expected"], [(1, 3, 4), (2, 2, 4), (5, 4, 9)])
    replies = {"Add 1 and 3.": "That makes 4.", "Add 2 and 2.": "4.5", "Add 5 and 4.": "9."}
    server.respond = lambda prompt, body: replies[prompt]
    assert live("--match", match, task="sum.toml").exit_code == 0
    assert sorted(row["id"] for row in rows("failures.csv")) == failures
    assert "2\n2" in [row["input"] for row in rows("failures.csv")]


def test_the_relations_need_no_labels(live, server):
    write_rows("d.csv", ["text"], [(f"The {thing} was good.",) for thing in THINGS] + [("123",)])
    Path("shout.py").write_text(
        "import metal\n@metal.perturbation\ndef shout(text, rng): return text.upper()"
    )
    server.respond = lambda prompt, body: "negative" if re.search("SOUP|FILM", prompt) else "positive"
    assert live("--plugin", "shout.py", "--perturb", "shout").exit_code == 0
    # Ten pairs with a repeat each, seven controls, and two rounds for each violation, which share a repeat.
    assert len(server.requests) == 30 + 7 + 2 * 3
    (summary,) = rows("apfd.csv")
    assert (summary["failures"], summary["skipped"], summary["failure_kinds"]) == ("2", "1", "1")
    assert "shout: THE SOUP WAS GOOD. → negative" in [row["detail"] for row in rows("failures.csv")]


def test_a_person_resumes_where_they_stopped(live, server):
    asking = ("--oracle", "person", "--budget", 5)
    assert live(*asking, input="f\nwhat\nP\nq\n").exit_code == 3
    assert [row["passed"] for row in rows("order.csv")] == ["false", "true"]
    with Path("out/person.jsonl").open("a") as file:
        file.write('{"id": "cut sho')
    assert live(*asking, input="s\n").exit_code == 3
    result = live(*asking, "--json", input="fail\np\n")
    assert result.exit_code == 0
    assert result.stderr.count("Verdict") == 2
    assert [row["passed"] for row in rows("order.csv")] == ["false", "true", "", "false", "true"]
    assert len(server.requests) == 5
    assert live(*asking, input="").exit_code == 0


def test_a_reply_cannot_drive_the_persons_terminal(live, server):
    server.respond = lambda prompt, body: "\x1b]0;title\x07fine\n[p]ass"
    shown = live("--oracle", "person", "--budget", 1, input="p\n").stderr
    assert "  | \\x1b]0;title\\x07fine\n  | [p]ass\n" in shown


@pytest.mark.parametrize(
    ("expected", "answer", "found"),
    [
        ("Paris", "It is **paris**, I think.", True),
        ("valid", "invalid", False),
        ("4", "-4", False),
        ("4", "14 or 4.5", False),
        ("(A)", "(B) is a cat", False),
        ("北京", "答案是北京。", True),
        ("308", "共有308分", True),
        ("New York", "new\nYork City", True),
        ("] ]", "] >", False),
        ("कम", "कमी", False),
        ("1285", "That makes 1,285.", True),
        ("12", "1,2", False),
        ("-2", "−2", True),
        ("15", "15.0", True),
        ("10", "100.0", False),
        ("2", "It is _2_.", True),
        ("case", "snake_case_name", False),
    ],
)
def test_containment_is_of_whole_words(expected, answer, found):
    assert contains(expected, answer) is found
    assert same_text(expected, f" {expected.upper()}.")


@pytest.mark.model
def test_a_summary_is_matched_by_meaning(live, server):
    data = [(f"Report {n}. The river rose.", "The river flooded the town.") for n in range(2)]
    write_rows("d.csv", ["text", "expected"], data)
    server.respond = lambda prompt, body: (
        "The town was flooded by the river." if "Report 0" in prompt else "Owls eat mice."
    )
    live(task="summarization")
    assert [row["id"] for row in rows("failures.csv")] == ["2"]
