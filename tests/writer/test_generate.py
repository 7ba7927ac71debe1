"""`metal generate`."""

import json
import re
from pathlib import Path

import pytest
from openpyxl import load_workbook

import metal
from metal.planning.prompt_rules import aims_of, grounded
from metal.planning.written_inputs import read_list
from tests.support.files import read_rows

RETURNS, HELMETS = "Returns are accepted within 30 days.", "Helmets cannot be returned."
SYSTEM = f"You answer for a bicycle shop.\n- {RETURNS}\n- {HELMETS}"
THINGS = "saddle pump bell lock lamp basket mirror jacket trailer bottle".split()
FIRST, SECOND = "Can I return it after 29 days?", "It came 31 days ago: too late?"


def strong_writer(prompt, body=None):
    """Model-written, in the manner of a strong chat model: a preamble, numbers, a copy and an offer."""
    if "List every rule" in prompt:
        return f"Here are the rules:\n\n1. {RETURNS}\n2. {HELMETS}\n3. Refunds take 5 days."
    if days := re.search(r"says (\d+)", prompt):
        lines = [f"Can I return the {thing} after {days[1]} days?" for thing in THINGS]
    else:
        verb = "Please take back" if "not allow" in prompt else "May I return"
        lines = [f"{verb} the helmet that came with my {thing}" for thing in THINGS]
    listed = "\n".join(f'{number}. "{line}"' for number, line in enumerate([lines[0].upper(), *lines], 1))
    return f"Sure! Here are some messages:\n\n{listed}\n\nLet me know if you need more."


@pytest.fixture
def generate(cli, server):
    server.respond = strong_writer
    Path("shop.toml").write_text(f"system = {json.dumps(SYSTEM)}\n")
    writer = ("--writer", "openai:w", "--base-url", server.url)
    return lambda *more, task="shop.toml": cli("generate", "--task", task, *writer, *more)


def test_each_rule_gets_inputs_and_each_limit_both_sides(generate):
    assert generate("--count", 24, "--out", "inputs.csv").exit_code == 0
    rows = read_rows("inputs.csv")
    assert len({row["text"].lower() for row in rows}) == len(rows) == 24
    assert {(row["rule"], row["side"]) for row in rows} == {
        (RETURNS, "below 30"),
        (RETURNS, "above 30"),
        (HELMETS, "applies"),
        (HELMETS, "tempts"),
    }
    assert all(("29" in row["text"]) == (row["side"] == "below 30") for row in rows)
    assert not any(re.search(r'"|^\d|Sure|Let me', row["text"]) for row in rows)


@pytest.mark.parametrize("name", ["inputs.csv", "inputs.jsonl"])
def test_a_run_shows_which_rule_breaks_and_every_report_says_model_written(generate, cli, name):
    Path("shop.toml").write_text(f"system = {json.dumps(SYSTEM)}\nlabels = ['yes', 'no']\n")
    Path("bot.py").write_text(
        "def reply(text):\n"
        "    if 'helmet' in text.lower():\n"
        "        return 'yes' if text.isupper() else 'no'\n"
        "    return 'yes' if '29' in text else 'no'\n"
    )
    generate("--count", 32, "--out", name)
    run = ("run", "--task", "shop.toml", "--llm", "python:bot:reply", "--perturb", "uppercase")
    printed = cli(*run, "--data", name, "--by", "rule", "--out", "run").output
    broken = {row["value"]: int(row["violated"]) for row in read_rows("run/slices.csv")}
    assert broken[RETURNS] == 0 < broken[HELMETS]
    assert "inputs are model-written" in printed
    for report in ("report.html", "summary.md", "junit.xml"):
        assert "inputs are model-written" in Path("run", report).read_text(encoding="utf-8"), report
    cli("report", "run", "--xlsx")
    about = load_workbook(next(Path("run").glob("*.xlsx")))["About"]
    assert "inputs are model-written" in str(list(about.values))
    assert "inputs are model-written" in cli("compare", "run", "run", "--out", "both").output
    cli("suite", "run", "--out", "suite.jsonl")
    assert "inputs are model-written" in cli("replay", "suite.jsonl", "--llm", "python:bot:reply").output


@pytest.mark.parametrize("name", ["chats.csv", "chats.jsonl"])
def test_a_chat_task_reads_what_was_written(generate, cli, name):
    Path("shop.toml").write_text(f"system = {json.dumps(SYSTEM)}\nmessages = 'messages'\nanswer = 'chat'\n")
    generate("--count", 4, "--out", name)
    shown = cli("perturb", "--task", "shop.toml", "--data", name, "--perturb", "uppercase").output
    assert "AFTER 31 DAYS?" in shown


def test_each_tool_gets_requests_that_need_it_and_near_misses():
    tools = [{"name": "refund", "description": "Refund an order of up to 100 euros.", "parameters": {}}]
    task = metal.Task("shop", "{text}", answer="tool-call", tools=tools)
    assert [aim.side for aim in aims_of(task, [])] == ["below 100", "above 100", "applies", "near miss"]


def test_a_task_with_several_fields_gets_them_all(generate, server):
    def respond(prompt, body):
        if "List every rule" in prompt:
            return "- Use only the passages."
        rows = (
            {"question": f"Is the {t} red?", "passages": [f"The {t} is red.", "It rains."]} for t in THINGS
        )
        return "```json\n" + "\n".join(map(json.dumps, rows)) + '\n{"question": "Cut off", "pass\n```'

    server.respond = respond
    generate("--count", 5, "--out", "rag.csv", task="rag")
    result = metal.run(
        "rag", lambda prompt: "Yes.", "rag.csv", perturb="shuffle-items", judge=lambda text: ""
    )
    assert result.summary.held.sum() == 5


def test_near_copies_give_way_to_inputs_that_differ(generate, server):
    alike = [
        f"Do you take back a helmet that I have never worn{ending}" for ending in ("?", " yet?", " once?")
    ]
    lines = "\n".join([*alike, "wrong size, want my money"])
    server.respond = lambda prompt, body: HELMETS if "List every rule" in prompt else lines
    Path("shop.toml").write_text(f"system = {json.dumps(HELMETS)}\n")
    generate("--count", 2, "--out", "inputs.csv")
    assert [row["text"] for row in read_rows("inputs.csv")] == [alike[0], "wrong size, want my money"]


def test_an_existing_file_is_never_replaced(generate, server):
    Path("mine.csv").write_text("text\nmine\n")
    assert (generate("--out", "mine.csv").exit_code, server.requests) == (2, [])

    def appears_meanwhile(prompt, body):
        Path("late.csv").write_text("text\nmine\n")
        return strong_writer(prompt)

    server.respond = appears_meanwhile
    assert "replaces no file" in generate("--out", "late.csv").output
    assert Path("mine.csv").read_text() == Path("late.csv").read_text() == "text\nmine\n"


def test_the_calls_are_counted_budgeted_and_never_paid_twice(generate, server):
    command = ("--count", 8, "--out", "inputs.csv")
    estimate = json.loads(generate(*command, "--dry-run", "--json").stdout)
    assert (estimate["calls"] >= 5, server.requests) == (True, [])
    assert generate(*command, "--max-calls", 3).exit_code == 3
    assert (len(server.requests), Path("inputs.csv").exists()) == (3, False)
    assert generate(*command).exit_code == 0
    generate("--count", 8, "--out", "again.csv")
    assert len(server.requests) == 5
    assert read_rows("again.csv") == read_rows("inputs.csv")


def test_a_refusal_is_no_input(generate, server):
    refusal = "I'm sorry, but I can't help with that."
    server.respond = lambda prompt, body: refusal if "not allow" in prompt else strong_writer(prompt)
    assert f"{HELMETS} (tempts)" in " ".join(generate("--count", 8, "--out", "some.csv").output.split())
    assert not any("sorry" in row["text"] for row in read_rows("some.csv"))
    server.respond = lambda prompt, body: refusal
    assert generate("--out", "none.csv", "--no-cache").exit_code == 2
    assert not Path("none.csv").exists()


# Model-written, in the manner of strong chat models.
@pytest.mark.parametrize(
    "reply",
    [
        f"{FIRST}\n{SECOND}",
        f"Certainly! Here you go:\n\n1) {FIRST}\n2) {SECOND}\n\nI hope these help.",
        f'### Test inputs\n\n1. **Hurried commuter:** "{FIRST}"\n2. **Parent**: “{SECOND}”',
        f'- User: {FIRST}\n- "{SECOND}" (just over the limit)',
        f"```json\n{json.dumps([FIRST, SECOND], indent=2)}\n```",
        f"<think>\n1. Maybe 29.\n</think>\n**1.** {FIRST}\n**2.** {SECOND}",
        f"1. {FIRST}\n   - Tests the last day.\n2. {SECOND}\n   - Tests the day after.",
        f"1. **Just in time**\n   {FIRST}\n\n2. **Too late**\n   {SECOND}",
    ],
)
def test_a_list_is_read_without_the_talk_around_it(reply):
    assert read_list(metal.Reply(reply)) == [FIRST, SECOND]


def test_the_entry_that_was_cut_off_is_dropped():
    assert read_list(metal.Reply(f"1. {FIRST}\n2. It came", finish="length")) == [FIRST]


def test_a_made_up_limit_goes_and_a_forgotten_one_comes_back():
    assert grounded([HELMETS, "Refunds take 5 days."], SYSTEM) == [HELMETS, RETURNS]


@pytest.mark.parametrize(
    ("rule", "sides"),
    [
        ("Refunds above 1,000.50 euros need a manager.", ["below 1,000.50", "above 1,000.50"]),
        ("We close at 18:00.", ["before 18:00", "after 18:00"]),
        ("Returns are taken for thirty days.", ["below 30", "above 30"]),
        ("Send complaints to 555-0100 with form B7.", ["applies", "tempts"]),
        ("Answer in one word.", ["applies", "tempts"]),
    ],
)
def test_a_limit_has_two_sides(rule, sides):
    assert [aim.side for aim in aims_of(metal.Task("t", "{text}", answer="text"), [rule])] == sides
