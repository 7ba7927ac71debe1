import json
import os
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from metal.core.edits import apply_edits, checked_edits, derive_edits
from tests.support.files import read_rows, read_run, read_summary, write_reviews

LITERAL = "python:benchmarks.simulated.classifiers:literal"
RUN = ("run", "--task", "sentiment", "--llm", LITERAL, "--limit", 4)
SHOUT = '''import metal

@metal.perturbation
def shout(text, rng):
    """Upper-case everything."""
    return text.upper()
'''


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("runn",), "Did you mean 'run'?"),
        (("run",), "--task"),
        (("run", "--task", "sentimnet"), "Did you mean 'sentiment'?"),
        (("run", "--task", "missing.toml"), "missing.toml"),
        (("run", "--task", "sentiment", "--llm", "gtp"), "Did you mean 'gpt'?"),
        (("run", "--task", "sentiment", "--llm", "opnai:x"), "Did you mean 'openai'?"),
        (("run", "--task", "sentiment", "--llm", "python:nowhere:f"), "Cannot import nowhere"),
        (("run", "--task", "sentiment", "--llm", LITERAL + "l"), "Did you mean 'literal'?"),
        ((*RUN, "--perturb", "tpyo"), "Did you mean 'typo'?"),
        ((*RUN, "--qa", "fair-ness"), "Did you mean 'fairness'?"),
        ((*RUN, "--persona", "eldery"), "Did you mean 'elderly'?"),
        ((*RUN, "--profile", "gental"), "Did you mean 'gentle'?"),
        ((*RUN, "--threshold", "latancy=1"), "Did you mean 'latency'?"),
        ((*RUN, "--variants", 0), "at least 1"),
        ((*RUN, "--language", "english"), "two-letter"),
        ((*RUN, "--param", "heat=1"), "no parameter 'heat'"),
        ((*RUN, "--fail-above", 5), "between 0 and 1"),
        ((*RUN, "--max-cost", "nan"), "expected a number"),
        ((*RUN, "--param", "hot"), "KEY=VALUE"),
        ((*RUN, "--plugin", "missing.py"), "missing.py"),
        ((*RUN, "--data", "missing.csv"), "missing.csv"),
        ((*RUN, "--strategy", "auto"), "--max-calls"),
        ((*RUN, "--perturb", "emoji", "--perturb-with", "self"), "cannot write emoji"),
        (("list", "task"), "Did you mean 'tasks'?"),
        (("evaluate", "."), "run.json"),
        (("compare", "."), "at least two"),
        (("perturb",), "--data"),
        (("new", "task", "../up"), "cannot be a name"),
    ],
)
def test_a_mistake_names_its_cause_and_leaves_nothing_behind(cli, arguments, message):
    result = cli(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not list(Path().glob("outputs/*"))


def test_settings_come_from_the_project_and_flags_win(cli):
    write_reviews(6)
    Path("pyproject.toml").write_text(
        f'[tool.metal]\ntask = "sentiment"\nllm = "{LITERAL}"\n'
        'data = "reviews.csv"\nperturb = ["typo"]\nseed = 5\n'
    )
    assert cli("run", "--seed", 0, "--out", "run", "--quiet").stdout == ""
    assert (list(read_summary("run")), read_run("run")["seed"], read_run("run")["pairs"]["inputs"]) == (
        ["typo"],
        0,
        6,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fail_abov = 0.1", "Did you mean 'fail_above'?"),
        ('seed = "one"', "whole number"),
        ("[gates]\ntpyo = 0.1", "Did you mean 'typo'?"),
        ("seed = ", "line 1"),
    ],
)
def test_a_mistake_in_the_settings_file_says_what_was_meant(cli, text, message):
    Path("metal.toml").write_text(text + "\n")
    assert message in cli(*RUN).stderr


def test_a_plugin_file_works_beside_broken_ones(cli):
    Path("shout.py").write_text(SHOUT)
    Path("raises.py").write_text("raise RuntimeError('boom')")
    Path("garbled.py").write_text("def (")
    Path("wrong.py").write_text("import metal\n@metal.hookimpl\ndef metal_perturbations(): return ['x']")
    Path("misspelt.py").write_text("import metal\n@metal.hookimpl\ndef metal_task(): return []")
    plugins = [word for file in sorted(Path().glob("*.py")) for word in ("--plugin", file)]
    result = cli(*RUN, *plugins, "--perturb", "shout,typo", "--out", "run")
    assert result.exit_code == 0
    for part in ("'raises.py'", "boom", "'garbled.py'", "'wrong.py'", "Did you mean 'metal_tasks'?"):
        assert part in result.stderr
    assert all(row["perturbed_input"].isupper() for row in read_rows("run/verdicts.csv")[::2])


def test_a_broken_installed_plugin_is_named_and_left_out(cli, monkeypatch, tmp_path):
    (tmp_path / "rotten-1.dist-info").mkdir()
    (tmp_path / "rotten-1.dist-info/METADATA").write_text("Name: rotten\nVersion: 1\n")
    (tmp_path / "rotten-1.dist-info/entry_points.txt").write_text("[metal]\nrotten = no_such_module\n")
    monkeypatch.syspath_prepend(tmp_path)
    result = cli("list", "plugins", "--json")
    problems = {row["name"]: row["problem"] for row in json.loads(result.stdout) if row["problem"]}
    assert list(problems) == ["rotten"]
    assert "'rotten' is broken" in result.stderr


def test_a_perturbation_that_raises_is_named_before_any_call():
    broken, calls = metal.perturbation(lambda text, rng: 1 / 0, name="broken"), []
    with pytest.raises(metal.MetalError, match="'broken' failed on input 1: ZeroDivisionError"):
        metal.run("sentiment", calls.append, ["Fine."], perturb=broken)
    assert calls == []


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(
            ("tasks", "retrieval"),
            ("perturbations", "typo"),
            ("relations", "set-distance"),
            ("attributes", "fairness"),
        ),
        *(("backends", "llamacpp"), ("prioritizers", "testrank"), ("plugins", "metal_adaptive")),
    ],
)
def test_list_shows_each_kind(cli, kind, name):
    assert name in cli("list", kind).stdout
    assert name in json.loads(cli("list", "--json").stdout)[kind]


def test_perturb_shows_what_a_run_would_ask(cli):
    data = write_reviews(3)
    cli("perturb", "--perturb", "typo,leet", "--data", data, "--seed", 4, "--out", "shown.csv")
    cli(*RUN, "--perturb", "typo,leet", "--data", data, "--seed", 4, "--out", "run")
    shown = read_rows("shown.csv")
    assert list(shown[0]) == ["input_id", "perturbation", "variant", "input", "perturbed_input"]
    assert shown == [{column: row[column] for column in shown[0]} for row in read_rows("run/verdicts.csv")]
    assert "does not apply" in cli("perturb", "--perturb", "swap-chars", "mmm").stdout
    assert cli("perturb", "--data", data, "--out", data).exit_code == 2


def test_the_cache_is_shown_and_cleared_only_on_purpose(cli):
    cli(*RUN)
    assert json.loads(cli("cache", "--json").stdout)["replies"][LITERAL] > 30
    assert cli("cache", "clear", input="n\n").exit_code == 2
    assert LITERAL in cli("cache").stdout
    assert json.loads(cli("cache", "clear", "--yes", "--json").stdout)["replies"] == {}


def test_each_command_has_examples_in_its_help(cli):
    listed = cli("--help").stdout.partition("Commands:")[2].partition("Examples")[0]
    commands = [line.split()[0] for line in listed.strip().splitlines()]
    assert {"run", "compare", "prioritize", "adaptive"} <= set(commands)
    for command in commands:
        assert f"  metal {command}" in cli(command, "--help").stdout.partition("Examples:")[2]
    assert metal.__version__ in cli("--version").stdout


def test_names_complete_in_the_shell():
    words = {
        "_METAL_COMPLETE": "bash_complete",
        "COMP_WORDS": "metal run --perturb leet,typ",
        "COMP_CWORD": "3",
    }
    done = subprocess.run(
        [Path(sys.executable).with_name("metal")], env={**os.environ, **words}, capture_output=True, text=True
    )
    assert "leet,typo" in done.stdout


def test_no_color_takes_the_colours_off_a_terminal(cli, monkeypatch):
    command = (*RUN[:-2], "--data", write_reviews(10), "--profile", "paper")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "31m" in cli(*command).stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "31m" not in cli(*command).stdout


@pytest.mark.parametrize(("kind", "answer"), [("perturbation", "positive"), ("task", "billing")])
def test_what_new_writes_runs_at_once_and_is_never_replaced(cli, kind, answer):
    Path("app.py").write_text(f"f = lambda text: {answer!r}")
    command = json.loads(cli("new", kind, "my-idea", "--json").stdout)["next"].splitlines()[-1]
    assert cli(*command.split()[1:], "--llm", "python:app:f", "--limit", 4).exit_code == 0
    assert "already exists" in cli("new", kind, "my-idea").stderr


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab \n"), st.text("ab \n"))
def test_derived_edits_rebuild_the_new_text(before, after):
    edits = derive_edits(before, after)
    assert apply_edits(before, edits) == after
    assert checked_edits(before, edits) == edits


def test_what_a_model_prints_stays_out_of_the_json(cli):
    Path("app.py").write_text("print('loading')\ndef f(text):\n    print(text)\n    return 'positive'\n")
    result = cli("run", "--task", "sentiment", "--llm", "python:app:f", "--limit", 2, "--json")
    assert json.loads(result.stdout)["inputs"] == 2
    assert "loading" in result.stderr


@pytest.mark.parametrize(
    ("command", "whole"),
    [
        ((*RUN, "--qa", "all", "--verbose"), "persona:middle-eastern"),
        (("list", "perturbations"), "expand-contractions"),
    ],
)
def test_tables_fit_eighty_columns_without_breaking_words(cli, monkeypatch, command, whole):
    for name, value in {"COLUMNS": "80", "TTY_COMPATIBLE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    lines = re.sub(r"\x1b\[[\d;]*m", "", cli(*command).stdout).splitlines()
    assert max(map(len, lines)) <= 80
    assert any(whole in line for line in lines)


def test_several_own_groups_fit_one_persona_option():
    persona = "age,religion=a Buddhist, a devout, practising Muslim"
    summary = metal.run("sentiment", LITERAL, limit=1, qa="fairness", persona=persona).summary
    assert list(summary.perturbation)[-3:] == [
        "persona:elderly",
        "persona:buddhist",
        "persona:devout,-practising-muslim",
    ]


@pytest.mark.parametrize(
    "command",
    [
        ("run", "--dry-run", "--llm", "python:benchmarks.simulated.classifiers:literal"),
        ("adaptive", "--llm", "python:benchmarks.simulated.classifiers:literal"),
        ("perturb", "--out", "edited.csv"),
    ],
    ids=lambda command: command[0],
)
def test_each_command_says_what_it_read(cli, command):
    Path("in.csv").write_text("id,text\n1,A lovely day.\n2,\n3,A dreadful night.\n")
    assert "2 rows used, 1 skipped" in cli(*command, "--task", "sentiment", "--data", "in.csv").stdout


def test_a_terminal_shows_that_a_slow_start_is_no_hang():
    import pty

    Path("slow.py").write_text(
        "import pathlib, time\nwhile not pathlib.Path('go').exists(): time.sleep(0.05)\n"
    )
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "metal", "perturb", "--plugin", "slow.py", "--perturb", "typo", "Hello"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        is_ready = select.select([ours], [], [], 60)[0]
        Path("go").touch()
    assert is_ready
    assert (os.read(ours, 100).strip(), process.returncode) == (b"Getting ready ...", 0)
