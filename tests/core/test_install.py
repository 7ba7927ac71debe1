"""The package as a stranger gets it: built, installed outside the checkout, and run from an empty folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.simulated.classifiers import literal

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.install


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_environment(folder, *requirements):
    call(sys.executable, "-m", "venv", folder)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    call(programs / "pip", "install", "--no-compile", *requirements)
    return programs


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    return new_environment(folder / "venv", "--constraint", ROOT / "constraints.txt", wheel)


def run_task(programs, server, task, *extra):
    short = {"toxicity": "no", "news": "sports"}.get(task)

    def respond(prompt, body):
        return literal(prompt) if task == "sentiment" else short or f"1. It has {len(prompt)} characters."

    server.respond = respond
    model = ("--llm", "openai:m", "--base-url", server.url)
    result = json.loads(
        call(programs / "metal", "run", "--task", task, *model, "--limit", 2, "--json", *extra)
    )
    assert Path(result["folder"], "report.html").is_file()
    return sum(row["held"] + row["violated"] for row in result["summary"])


@pytest.mark.parametrize("task", ["sentiment", "toxicity", "news", "qa", "summarization", "retrieval"])
def test_the_base_install_runs_every_task(from_wheel, server, task):
    assert run_task(from_wheel, server, task, "--perturb", "all") > 20


def test_the_base_install_judges_other_languages(from_wheel, server):
    server.respond = lambda prompt, body: f"Der Laden hat {'nicht ' * prompt.isupper()}geöffnet."
    Path("fragen.txt").write_text("Hat der Laden heute geöffnet?\n", encoding="utf-8")
    flags = ("--task", "chat", "--data", "fragen.txt", "--perturb", "uppercase", "--json")
    result = call(from_wheel / "metal", "run", *flags, "--llm", "openai:m", "--base-url", server.url)
    assert json.loads(result)["summary"][0]["violated"] == 1


def test_the_base_install_has_no_torch_and_says_how_to_get_it(from_wheel):
    assert "torch" not in call(from_wheel / "pip", "list")
    done = subprocess.run(
        [from_wheel / "metal", "run", "--task", "sentiment"], capture_output=True, text=True
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert ".[local]" in done.stderr
    call(
        from_wheel / "python",
        "-c",
        "import importlib.resources as r; assert (r.files('metal') / 'py.typed').is_file()",
    )


def test_installed_plugins_are_found_by_their_entry_points(from_wheel, server):
    call(from_wheel / "metal", "new", "plugin", "metal-loud")
    call(from_wheel / "pip", "install", ROOT / "examples/package", "./metal-loud", "pytest")
    assert "2 passed" in call(from_wheel / "pytest", "metal-loud")
    assert run_task(from_wheel, server, "sentiment", "--perturb", "signature,metal-loud") == 4


def test_it_installs_from_a_git_url_with_the_newest_libraries(tmp_path, server):
    programs = new_environment(tmp_path / "venv", f"git+{ROOT.as_uri()}")
    Path("empty").mkdir()
    os.chdir("empty")
    assert run_task(programs, server, "sentiment") > 10
    assert run_task(programs, server, "qa") > 10
