"""The manual's commands and the examples are run as written, against a loopback server."""

import os
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import metal
import metal.testing
import metal.toolkit
from tests.support.server import Completion

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = [
    path
    for path in sorted(ROOT.glob("examples/**/*"))
    if path.suffix in (".py", ".toml") and "package" not in path.parts
]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
LABEL_PAIRS = (
    ("positive", "negative"),
    ("billing", "delivery"),
    ("sports", "business"),
    ("toxic", "non-toxic"),
    ("yes", "no"),
)
# These set up or test the checkout itself; CI runs them, or their equals in the install tests.
SET_UP = re.compile(r"^(make|pip|source) .*\n", re.MULTILINE)


def any_model(prompt, body):
    """Picks one of the labels that the prompt offers, by a hash of how the prompt ends."""
    for labels in LABEL_PAIRS:
        if all(re.search(rf"\b{label}\b", prompt, re.IGNORECASE) for label in labels):
            first, second = labels[
                :: 1 if zlib.crc32(prompt.removesuffix("\nClass:")[-12:].encode()) % 2 else -1
            ]
            return Completion(first, logprobs={first: -0.2, second: -1.8})
    return "The text reports one event. It gives no further detail."


@pytest.fixture
def shell(server):
    server.respond = any_model
    shutil.copytree(ROOT / "examples", "examples")
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        **dict.fromkeys(("OPENAI_API_KEY", "GEMINI_API_KEY", "ANTHROPIC_API_KEY"), "test-key-for-loopback"),
        "OPENAI_BASE_URL": server.url,
        "GOOGLE_GEMINI_BASE_URL": server.root,
        "ANTHROPIC_BASE_URL": server.root,
    }

    def run(script):
        done = subprocess.run(
            ["bash", "-euc", script], env=environment, capture_output=True, text=True, input=""
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        assert "is broken" not in done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.model
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("^```(sh|python)$", p.read_text(), re.MULTILINE)],
    ids=lambda p: p.name,
)
def test_the_manuals_commands_run(shell, page):
    """A `text` block shows lines that the block before it prints. `...` stands for anything."""
    printed = None
    for language, title, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(body, encoding="utf-8")
        elif language == "sh":
            printed = shell(SET_UP.sub("", body))
        elif language == "python":
            Path("snippet.py").write_text(body, encoding="utf-8")
            printed = shell("python snippet.py")
        elif language == "text" and printed is not None:
            shown = [" ".join(part.split()) for line in body.splitlines() for part in line.split("...")]
            assert [part for part in shown if part not in " ".join(printed.split())] == [], printed


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_runs_by_the_command_at_its_top(shell, example):
    [command] = re.findall(
        r"^(?:# )?((?:metal|pytest) .*)", example.read_text(encoding="utf-8"), re.MULTILINE
    )
    if "--task" in command and "--llm" not in command:
        command += " --llm gpt --limit 12"
    assert re.search(r"report\.html|2 passed, 1 xfailed", shell(command))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose))
    assert [link for link in links if not leads_somewhere(page, *link)] == []


def leads_somewhere(page, file, anchor):
    target = page.parent / file if file else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text(encoding="utf-8")), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("module", [metal, metal.toolkit, metal.testing])
def test_every_public_name_exists_and_is_in_the_manual(module):
    manual = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    for name in module.__all__:
        assert getattr(module, name)
        assert re.search(rf"\b{name}\b", manual), name
