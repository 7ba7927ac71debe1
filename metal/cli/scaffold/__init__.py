"""Private: the starting points that `metal new` writes."""

from __future__ import annotations

import keyword
import re
import sys
from pathlib import Path
from string import Template

from metal.support.errors import MetalError
from metal.support.files import atomic_write

_TEMPLATES = Path(__file__).parent
_LAYOUTS = {
    "perturbation": {"$module.py": "perturbation.py"},
    "task": {"$name.toml": "task.toml", "$name.csv": "task.csv"},
    "plugin": {
        "$name/pyproject.toml": "pyproject.toml",
        "$name/README.md": "README.md",
        "$name/$module/__init__.py": "perturbation.py",
        "$name/tests/test_$module.py": "test.py",
    },
}
_NEXT_STEPS = {
    "perturbation": 'metal perturb --plugin $module.py --perturb $name "The soup was cold."\n'
    "metal run --task sentiment --plugin $module.py --perturb $name",
    "task": "metal run --task $name.toml",
    "plugin": "pip install -e ./$name\npytest $name\nmetal run --task sentiment --perturb $name",
}


def scaffold(kind: str, typed: str) -> tuple[list[str], str]:
    """Write the files, and give their names and the commands that try them."""
    name = typed.lower().replace("_", "-")
    module = name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise MetalError(
            f"'{typed}' cannot be a name. Use letters, digits and hyphens, starting with a letter."
        )
    if kind != "task" and (keyword.iskeyword(module) or module in (*sys.stdlib_module_names, "metal")):
        raise MetalError(f"'{typed}' is taken by Python or by METAL itself. Choose another name.")

    def fill(template: str) -> str:
        return Template(template).substitute(name=name, module=module)

    files = {fill(path): template for path, template in _LAYOUTS[kind].items()}
    for path in files:
        if Path(path).exists():
            raise MetalError(f"{path} already exists. Choose another name, or move it away.")
    for path, template in files.items():
        with atomic_write(path) as file:
            file.write(fill((_TEMPLATES / f"{template}.template").read_text(encoding="utf-8")))
    return list(files), fill(_NEXT_STEPS[kind])
