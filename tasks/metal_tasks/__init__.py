"""The built-in tasks: a TOML file each, with a model-written sample of inputs.

Everything here is private; ask for a task by its name.
"""

from __future__ import annotations

from pathlib import Path

import metal

__all__: list[str] = []


@metal.hookimpl
def metal_tasks() -> list[metal.Task]:
    from metal.toolkit import load_task

    return [load_task(path) for path in sorted(Path(__file__).parent.glob("*.toml"))]
