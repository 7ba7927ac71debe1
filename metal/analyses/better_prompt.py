"""A better prompt as a task file, and the commands that set it against the original."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from metal.analyses.commands import flags, model_flags
from metal.core.run_info import RunInfo
from metal.core.task import Task
from metal.inputs.task_file import task_to_data

ORIGINAL, BETTER = "original-prompt.toml", "better-prompt.toml"

_REPEATED_SETTINGS = (
    "data column sheet encoding label limit judge judge_base_url judge_key_env encoder "
    "threshold language profile variants"
).split()


def task_files(task: Task, texts: Mapping[str, str]) -> dict[str, str]:
    """By name: the task as it is, and with each of its texts that `texts` has replaced."""
    return {ORIGINAL: _as_toml(task, {}), BETTER: _as_toml(task, texts)}


def _as_toml(task: Task, texts: Mapping[str, str]) -> str:
    import tomlkit

    defaults = task_to_data(Task(""))
    data = {
        key: value for key, value in task_to_data(task).items() if value != defaults[key] or key == "answer"
    }
    data["fields"] = list(task.fields)
    if task.sample:
        data["sample"] = str(task.sample)
    for key in data.keys() & {"prompt", "short_prompt", "system"}:
        text = texts.get(data[key], data[key])
        # TOML drops a line break at the start of a text of several lines, and reads CR LF as LF.
        data[key] = tomlkit.string(text, multiline="\n" in text and "\r" not in text and text[0] != "\n")
    # As JSON text, since TOML has no null.
    data.update({key: json.dumps(data[key], ensure_ascii=False) for key in data.keys() & {"schema", "tools"}})
    return tomlkit.dumps(data)


def verifying_commands(info: RunInfo, folder: Path) -> str:
    """Run both prompts on new edits, and compare. Empty if no command can name the model or data."""
    settings = info.settings
    spec = info.model.spec or info.model.name
    if "<" in spec or "__main__" in spec or not (settings["data"] or info.task.sample):
        return ""
    others = [name for name in settings["perturb"] if not name.startswith(("prompt-", "python:"))]
    changed = {"perturb": ",".join(others), "qa": "robustness", "seed": settings["seed"] + 1}
    shared = [*model_flags(info), *flags({**settings, **changed}, *_REPEATED_SETTINGS, *changed)]
    folders = [f"{folder}-{name}" for name in ("original", "better")]
    runs = [
        ["metal", "run", "--task", str(folder / task), *shared, "--out", out]
        for task, out in zip((ORIGINAL, BETTER), folders, strict=True)
    ]
    return "\n".join(map(shlex.join, [*runs, ["metal", "compare", *folders]]))
