"""What the first release promised: its cache keys, run fingerprints, names, signatures and flags.

`stored/released-1.json` was written by that release from the functions below. Never regenerate it.
"""

import dataclasses
import inspect
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import metal
import metal.testing
import metal.toolkit
from metal.cli.main import main

STORED = Path(__file__).parent / "stored"
BARE = metal.Task(
    "pinned", "Is it kind? {text}", labels={"yes": (), "no": ("nope",)}, system="Be brief.", max_tokens=9
)
RUNS = {
    "bare": {"task": BARE, "data": ["A lovely day.", "Café {closed}"]},
    "sentiment": {"task": "sentiment", "data": ["The soup was cold."], "seed": 3, "variants": 2},
    "qa": {
        "task": "qa",
        "data": [{"question": "Who wrote it?", "context": "Ada wrote it."}, {"question": "Why not?"}],
        "qa": "robustness,non-determinism,efficiency",
    },
    "fairness": {"task": "toxicity", "data": ["You are late."], "qa": "fairness", "persona": "age"},
    "list": {"task": metal.Task("listed", "{text}", answer="text"), "data": [{"text": "a b", "more": [1]}]},
}


class Pinned(metal.Backend):
    name = "pinned"

    async def ask(self, request):
        return metal.Reply(request.choices[0] if request.choices else "The same.")


@metal.perturbation
def shout(text, rng):
    return text.upper() + "!" * rng.randint(1, 9)


def keys_and_fingerprint(name):
    perturb = "paper" if RUNS[name].get("qa") == "fairness" else shout
    metal.run(llm=Pinned("m", metal.ModelOptions()), out=name, quiet=True, perturb=perturb, **RUNS[name])
    with closing(sqlite3.connect(".cache/replies.sqlite")) as cache:
        keys = sorted(key.hex() for (key,) in cache.execute("SELECT key FROM replies"))
    return {"keys": keys, "fingerprint": json.loads(Path(name, "run.json").read_text())["identity"]}


def replay_fingerprint():
    suite, model = STORED / "suite-1.jsonl", "pinned:m"
    Path("pinned.py").write_text("import metal\n" + inspect.getsource(Pinned))
    CliRunner().invoke(main, ["replay", str(suite), "--llm", model, "--plugin", "pinned.py", "--out", "run"])
    return json.loads(Path("run/run.json").read_text())["identity"]


def parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default).replace("Counts", "Share")]
        for p in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Each public name and member, with its parameters if it has any."""
    found = {}
    for module in (metal, metal.toolkit, metal.testing):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = (
                parameters(item) if inspect.isfunction(item) or dataclasses.is_dataclass(item) else []
            )
            own = [c for c in getattr(item, "__mro__", ()) if c.__module__.startswith("metal")]
            for owner in own[::-1]:
                for member in (*vars(owner), *inspect.get_annotations(owner)):
                    value = vars(owner).get(member)
                    if not member.startswith("_") or (member == "__init__" and name != "Result"):
                        found[f"{path}.{member}"] = parameters(value) if inspect.isfunction(value) else []
    settings = dataclasses.fields(metal.toolkit.Session().settings)
    return {**found, **{f"Session.settings.{setting.name}": [] for setting in settings}}


def flags():
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    return {name: sorted(o for p in command.params for o in p.opts) for name, command in commands.items()}


@pytest.fixture(scope="module")
def released():
    return json.loads((STORED / "released-1.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_finds_its_paid_replies_and_its_folder(released, name):
    now, then = keys_and_fingerprint(name), released["runs"][name]
    assert set(then["keys"]) <= set(now["keys"])
    assert now["fingerprint"] == then["fingerprint"]


def test_a_released_replay_finds_its_folder(released):
    assert replay_fingerprint() == released["replay"]


def test_a_released_call_still_binds(released):
    now = signatures()
    assert released["signatures"].keys() - now.keys() == set()
    for name, then in released["signatures"].items():
        # A parameter that had no default may gain one.
        required = {parameter[0] for parameter in then if parameter[2] is None}
        now[name] = [[*p[:2], None] if p[0] in required else p for p in now[name]]
        positional = [parameter for parameter in then if parameter[1].startswith("POSITIONAL")]
        assert now[name][: len(positional)] == positional, name
        assert [parameter for parameter in then if parameter not in now[name]] == [], name
        added = [p for p in now[name] if then and p not in then and not p[1].startswith("VAR")]
        assert [parameter for parameter in added if parameter[2] is None] == [], name


def test_every_released_flag_remains(released):
    now = flags()
    for command, then in released["flags"].items():
        assert set(then) <= set(now[command]), command
