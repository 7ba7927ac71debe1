"""Finds the function behind `python:MODULE:FUNCTION`, and tells when its source has changed."""

from __future__ import annotations

import ast
import hashlib
import importlib
import sys
import sysconfig
from collections.abc import Callable
from functools import lru_cache, reduce
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType
from typing import Any

from metal.support.errors import MetalError, blaming, suggest


def import_function(target: str) -> Callable[..., Any]:
    """The callable named by `MODULE:FUNCTION` or `FILE.py:FUNCTION`."""
    module_name, path = locate(target)
    with blaming(f"Cannot import {module_name}"):
        module = importlib.import_module(module_name)
    try:
        function: Callable[..., Any] = reduce(getattr, path.split("."), module)  # type: ignore[assignment]
    except AttributeError:
        callables = [name for name, member in vars(module).items() if callable(member)]
        raise MetalError(f"{module_name} has no function '{path}'. {suggest(path, callables)}") from None
    if not callable(function):
        raise MetalError(f"{target} is not a function.")
    return function


def source_fingerprint(target: str) -> str:
    """A hash of the module and of every module of the user's own that it imports, at any depth."""
    sources, _ = own_code(locate(target)[0])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


def own_code(module_name: str) -> tuple[dict[str, bytes], set[str]]:
    """The sources of a module and of the user's own modules behind it, and all that they import."""
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    installed.append(Path(__file__).parents[1])
    sources: dict[str, bytes] = {}
    waiting, seen = [module_name], {module_name}
    while waiting:
        name = waiting.pop()
        file = source_file(name)
        if file is None or (name != module_name and any(map(file.is_relative_to, installed))):
            continue
        sources[name] = file.read_bytes()
        package = name if file.name == "__init__.py" else name.rpartition(".")[0]
        new = {package, *_imported_names(sources[name], package)} - seen
        seen |= new
        waiting += new
    return sources, seen


def code_fingerprint(function: object) -> str:
    """Tells two functions of one name apart. It misses closures and globals, so it keys no cache."""

    def parts(code: Any) -> Any:
        if not isinstance(code, CodeType):
            return sorted(map(repr, code)) if isinstance(code, frozenset) else code
        return code.co_code, code.co_names, list(map(parts, code.co_consts))

    return hashlib.sha256(ascii(parts(getattr(function, "__code__", None))).encode()).hexdigest()[:16]


def locate(target: str) -> tuple[str, str]:
    """The module's name and the function's."""
    module_name, _, path = target.rpartition(":")
    if not module_name or not path:
        raise MetalError(f"Name a function as python:MODULE:FUNCTION, not python:{target}.")
    return importable(module_name), path


def importable(module_name: str) -> str:
    """The name under which `MODULE` or `FILE.py` can now be imported."""
    folder = Path.cwd()
    if module_name.endswith(".py"):
        file = Path(module_name).resolve()
        if not file.is_file():
            raise MetalError(f"There is no file {module_name}.")
        folder, module_name = file.parent, file.stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    return module_name


def source_file(name: str) -> Path | None:
    """Where a module lies, found without running it or its packages."""
    folders, spec = sys.path, None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, folders) if part else None
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or ())
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


@lru_cache(maxsize=256)
def _imported_names(source: bytes, package: str) -> frozenset[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return frozenset()
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, (parent, node.module)))
            names.update([base], (f"{base}.{alias.name}" for alias in node.names))
    return frozenset(names)
