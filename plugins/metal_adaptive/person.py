"""A person's verdicts on replies, asked in the terminal and saved one by one."""

from __future__ import annotations

import hashlib
import json
import textwrap
from contextlib import suppress
from pathlib import Path

import click

import metal

VERDICTS_FILE = "person.jsonl"
_ANSWERS = {"p": True, "pass": True, "f": False, "fail": False, "s": None, "skip": None}


def asked_text(task: metal.Task, record: metal.Record) -> str:
    """What tells an input from the others: its prompt, and the turns and tools that go with that."""
    request = task.request(record.fields)
    around = (request.history, request.continuation, request.tools)
    return repr((request.system, request.prompt, around)) if task.messages or any(around) else request.prompt


class Person:
    """Is asked once about each input and reply, however often the command is run."""

    def __init__(self, folder: Path, task: metal.Task) -> None:
        self._path, self._task = folder / VERDICTS_FILE, task
        self._verdicts: dict[str, bool | None] = {}
        saved = self._path.read_bytes() if self._path.is_file() else b""
        self._ends_mid_line = saved[-1:] not in (b"", b"\n")
        for line in saved.splitlines():
            # A line that an interruption cut short is simply asked again.
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                if isinstance(entry["passed"], bool | None):
                    self._verdicts[entry["key"]] = entry["passed"]

    def approves(self, record: metal.Record, reply: str) -> bool | None:
        shown = json.dumps([self._task.system, asked_text(self._task, record), reply])
        key = hashlib.sha256(shown.encode()).hexdigest()[:24]
        if key not in self._verdicts:
            self._verdicts[key] = self._ask(record, reply)
            self._save({"id": record.id, "output": reply, "passed": self._verdicts[key], "key": key})
        return self._verdicts[key]

    def _ask(self, record: metal.Record, reply: str) -> bool | None:
        parts = [*record.fields.items(), ("expected", record.label), ("reply", reply or "(empty)")]
        shown = "".join(f"{name}:\n{_quoted(text)}\n" for name, text in parts if text)
        click.echo(f"\nVerdict {len(self._verdicts) + 1}\n{shown}", nl=False, err=True)
        while True:
            try:
                typed = click.prompt("[p]ass, [f]ail, [s]kip or [q]uit", err=True).strip().lower()
            except click.Abort:
                typed = "q"
            if typed in _ANSWERS:
                return _ANSWERS[typed]
            if typed in ("q", "quit"):
                raise metal.IncompleteError(
                    f"Stopped. Your verdicts are saved in {self._path}; the same command resumes."
                )

    def _save(self, entry: dict[str, object]) -> None:
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write("\n" * self._ends_mid_line + json.dumps(entry) + "\n")
        except OSError as error:
            raise metal.MetalError(f"Cannot save your verdict in {self._path}: {error.strerror}.") from error
        self._ends_mid_line = False


def _quoted(text: str) -> str:
    """Marked off and with control characters spelt out, so that a text cannot pass for the question."""
    plain = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
    return textwrap.indent(plain, "  | ", lambda line: True)
